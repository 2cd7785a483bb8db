// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "app/installed": AppsInstalledParams => AppsInstalledResponse,
    "app/list": AppsListParams => AppsListResponse,
    "app/read": AppsReadParams => AppsReadResponse,
    "hooks/list": HooksListParams => HooksListResponse,
    "marketplace/add": MarketplaceAddParams => MarketplaceAddResponse,
    "marketplace/remove": MarketplaceRemoveParams => MarketplaceRemoveResponse,
    "marketplace/upgrade": MarketplaceUpgradeParams => MarketplaceUpgradeResponse,
    "plugin/install": PluginInstallParams => PluginInstallResponse,
    "plugin/installed": PluginInstalledParams => PluginInstalledResponse,
    "plugin/list": PluginListParams => PluginListResponse,
    "plugin/read": PluginReadParams => PluginReadResponse,
    "plugin/reconcile": PluginReconcileParams => PluginReconcileResponse,
    "plugin/share/checkout": PluginShareCheckoutParams => PluginShareCheckoutResponse,
    "plugin/share/delete": PluginShareDeleteParams => PluginShareDeleteResponse,
    "plugin/share/list": PluginShareListParams => PluginShareListResponse,
    "plugin/share/save": PluginShareSaveParams => PluginShareSaveResponse,
    "plugin/share/updateTargets": PluginShareUpdateTargetsParams => PluginShareUpdateTargetsResponse,
    "plugin/skill/read": PluginSkillReadParams => PluginSkillReadResponse,
    "plugin/uninstall": PluginUninstallParams => PluginUninstallResponse,
    "skills/config/write": SkillsConfigWriteParams => SkillsConfigWriteResponse,
    "skills/extraRoots/set": SkillsExtraRootsSetParams => SkillsExtraRootsSetResponse,
    "skills/list": SkillsListParams => SkillsListResponse,
}

record! {
    AgentHookMetadata {
        additional_context_limit: Option<i64> = "additionalContextLimit" Optional,
        current_hash: String = "currentHash" Required,
        display_order: i64 = "displayOrder" Required,
        enabled: bool = "enabled" Required,
        environment_id: Option<String> = "environmentId" Optional,
        event_name: HookEventName = "eventName" Required,
        is_managed: bool = "isManaged" Required,
        key: String = "key" Required,
        matcher: Option<String> = "matcher" Optional,
        plugin_id: Option<String> = "pluginId" Optional,
        source: HookSource = "source" Required,
        source_path: PathBuf = "sourcePath" Required,
        status_message: Option<String> = "statusMessage" Optional,
        timeout_sec: i64 = "timeoutSec" Required,
        trust_status: HookTrustStatus = "trustStatus" Required,
    }
}

record! {
    AppBranding {
        category: Option<String> = "category" Optional,
        developer: Option<String> = "developer" Optional,
        is_discoverable_app: bool = "isDiscoverableApp" Defaulted,
        privacy_policy: Option<String> = "privacyPolicy" Optional,
        terms_of_service: Option<String> = "termsOfService" Optional,
        website: Option<String> = "website" Optional,
    }
}

record! {
    AppInfo {
        app_metadata: Option<AppMetadata> = "appMetadata" Optional,
        branding: Option<AppBranding> = "branding" Optional,
        description: Option<String> = "description" Optional,
        distribution_channel: Option<String> = "distributionChannel" Optional,
        icon_assets: Option<BTreeMap<String, String>> = "iconAssets" Optional,
        icon_dark_assets: Option<BTreeMap<String, String>> = "iconDarkAssets" Optional,
        id: String = "id" Required,
        install_url: Option<String> = "installUrl" Optional,
        is_accessible: Option<bool> = "isAccessible" Optional,
        is_enabled: Option<bool> = "isEnabled" Optional,
        labels: Option<BTreeMap<String, String>> = "labels" Optional,
        logo_url: Option<String> = "logoUrl" Optional,
        logo_url_dark: Option<String> = "logoUrlDark" Optional,
        name: String = "name" Required,
        plugin_display_names: Option<Vec<String>> = "pluginDisplayNames" Optional,
    }
}

record! {
    /// The params of `app/list/updated`.
    AppListUpdatedNotification {
        data: Vec<AppInfo> = "data" Required,
    }
}

record! {
    AppMetadata {
        categories: Option<Vec<String>> = "categories" Optional,
        developer: Option<String> = "developer" Optional,
        first_party_requires_install: Option<bool> = "firstPartyRequiresInstall" Optional,
        review: Option<AppReview> = "review" Optional,
        screenshots: Option<Vec<AppScreenshot>> = "screenshots" Optional,
        seo_description: Option<String> = "seoDescription" Optional,
        show_in_composer_when_unlinked: Option<bool> = "showInComposerWhenUnlinked" Optional,
        sub_categories: Option<Vec<String>> = "subCategories" Optional,
        version: Option<String> = "version" Optional,
        version_id: Option<String> = "versionId" Optional,
        version_notes: Option<String> = "versionNotes" Optional,
    }
}

record! {
    AppReview {
        status: String = "status" Required,
    }
}

record! {
    AppScreenshot {
        file_id: Option<String> = "fileId" Optional,
        url: Option<String> = "url" Optional,
        user_prompt: String = "userPrompt" Required,
    }
}

record! {
    AppSummary {
        category: Option<String> = "category" Optional,
        description: Option<String> = "description" Optional,
        id: String = "id" Required,
        install_url: Option<String> = "installUrl" Optional,
        name: String = "name" Required,
    }
}

record! {
    AppTemplateSummary {
        canonical_connector_id: Option<String> = "canonicalConnectorId" Optional,
        category: Option<String> = "category" Optional,
        description: Option<String> = "description" Optional,
        logo_url: Option<String> = "logoUrl" Optional,
        logo_url_dark: Option<String> = "logoUrlDark" Optional,
        materialized_app_ids: Vec<String> = "materializedAppIds" Required,
        name: String = "name" Required,
        reason: Option<AppTemplateUnavailableReason> = "reason" Optional,
        template_id: String = "templateId" Required,
    }
}

names! {
    AppTemplateUnavailableReason {
        NotConfiguredForWorkspace = "NOT_CONFIGURED_FOR_WORKSPACE",
        NoActiveWorkspace = "NO_ACTIVE_WORKSPACE",
    }
}

record! {
    AppToolSummary {
        description: String = "description" Defaulted,
        disabled_reason: Option<String> = "disabledReason" Optional,
        is_enabled: Option<bool> = "isEnabled" Optional,
        is_read_only: Option<bool> = "isReadOnly" Optional,
        name: String = "name" Required,
        title: Option<String> = "title" Optional,
    }
}

record! {
    /// The params of `app/installed`, which is answered with [`AppsInstalledResponse`].
    AppsInstalledParams {
        force_refresh: Option<bool> = "forceRefresh" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    new()
}

record! {
    /// The reply to `app/installed`.
    AppsInstalledResponse {
        apps: Vec<InstalledApp> = "apps" Defaulted,
    }
}

record! {
    /// The params of `app/list`, which is answered with [`AppsListResponse`].
    AppsListParams {
        cursor: Option<String> = "cursor" Optional,
        force_refetch: Option<bool> = "forceRefetch" Optional,
        limit: Option<i64> = "limit" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    new()
}

record! {
    /// The reply to `app/list`.
    AppsListResponse {
        data: Vec<AppInfo> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    /// The params of `app/read`, which is answered with [`AppsReadResponse`].
    AppsReadParams {
        app_ids: Vec<String> = "appIds" Required,
        include_tools: Option<bool> = "includeTools" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    new(app_ids: Vec<String>)
}

record! {
    /// The reply to `app/read`.
    AppsReadResponse {
        apps: Vec<ConnectorMetadata> = "apps" Defaulted,
        missing_app_ids: Vec<String> = "missingAppIds" Required,
    }
}

record! {
    CommandHookMetadata {
        additional_context_limit: Option<i64> = "additionalContextLimit" Optional,
        r#async: Option<bool> = "async" Optional,
        command: String = "command" Required,
        current_hash: String = "currentHash" Required,
        display_order: i64 = "displayOrder" Required,
        enabled: bool = "enabled" Required,
        environment_id: Option<String> = "environmentId" Optional,
        event_name: HookEventName = "eventName" Required,
        is_managed: bool = "isManaged" Required,
        key: String = "key" Required,
        matcher: Option<String> = "matcher" Optional,
        plugin_id: Option<String> = "pluginId" Optional,
        source: HookSource = "source" Required,
        source_path: PathBuf = "sourcePath" Required,
        status_message: Option<String> = "statusMessage" Optional,
        timeout_sec: i64 = "timeoutSec" Required,
        trust_status: HookTrustStatus = "trustStatus" Required,
    }
}

record! {
    ConnectorMetadata {
        description: Option<String> = "description" Optional,
        distribution_channel: Option<String> = "distributionChannel" Optional,
        icon_url: Option<String> = "iconUrl" Optional,
        icon_url_dark: Option<String> = "iconUrlDark" Optional,
        id: String = "id" Required,
        install_url: Option<String> = "installUrl" Optional,
        name: String = "name" Required,
        plugin_display_names: Option<Vec<String>> = "pluginDisplayNames" Optional,
        tool_summaries: Option<Vec<AppToolSummary>> = "toolSummaries" Optional,
    }
}

record! {
    DailyScheduledTaskSchedule {
        time: String = "time" Required,
    }
}

record! {
    GitPluginSource {
        path: Option<String> = "path" Optional,
        ref_name: Option<String> = "refName" Optional,
        sha: Option<String> = "sha" Optional,
        url: String = "url" Required,
    }
}

record! {
    /// The params of `hook/completed`.
    HookCompletedNotification {
        run: HookRunSummary = "run" Required,
        thread_id: String = "threadId" Required,
        turn_id: Option<String> = "turnId" Optional,
    }
}

record! {
    HookErrorInfo {
        message: String = "message" Required,
        path: String = "path" Required,
    }
}

names! {
    HookEventName {
        PreModelRequest = "preModelRequest",
        PostModelRequest = "postModelRequest",
        PreToolUse = "preToolUse",
        PermissionRequest = "permissionRequest",
        PostToolUse = "postToolUse",
        PreCompact = "preCompact",
        PostCompact = "postCompact",
        SessionStart = "sessionStart",
        SessionEnd = "sessionEnd",
        UserPromptSubmit = "userPromptSubmit",
        SubagentStart = "subagentStart",
        SubagentStop = "subagentStop",
        Stop = "stop",
        Interrupt = "interrupt",
    }
}

names! {
    HookExecutionMode {
        Sync = "sync",
        Async = "async",
    }
}

names! {
    HookHandlerType {
        Command = "command",
        McpTool = "mcpTool",
        Prompt = "prompt",
        Agent = "agent",
    }
}

tagged! {
    HookMetadata by "handlerType" {
        Command(CommandHookMetadata) = "command",
        McpTool(McpToolHookMetadata) = "mcpTool",
        Prompt(PromptHookMetadata) = "prompt",
        Agent(AgentHookMetadata) = "agent",
    }
}

record! {
    HookOutputEntry {
        kind: HookOutputEntryKind = "kind" Required,
        text: String = "text" Required,
    }
}

names! {
    HookOutputEntryKind {
        Warning = "warning",
        Stop = "stop",
        Feedback = "feedback",
        Context = "context",
        Error = "error",
    }
}

names! {
    HookRunStatus {
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        Blocked = "blocked",
        Stopped = "stopped",
    }
}

record! {
    HookRunSummary {
        completed_at: Option<i64> = "completedAt" Optional,
        display_order: i64 = "displayOrder" Required,
        duration_ms: Option<i64> = "durationMs" Optional,
        entries: Vec<HookOutputEntry> = "entries" Required,
        event_name: HookEventName = "eventName" Required,
        execution_mode: HookExecutionMode = "executionMode" Required,
        handler_type: HookHandlerType = "handlerType" Required,
        id: String = "id" Required,
        scope: HookScope = "scope" Required,
        source: Option<HookSource> = "source" Optional,
        source_path: PathBuf = "sourcePath" Required,
        started_at: i64 = "startedAt" Defaulted,
        status: HookRunStatus = "status" Required,
        status_message: Option<String> = "statusMessage" Optional,
    }
}

names! {
    HookScope {
        Thread = "thread",
        Turn = "turn",
    }
}

names! {
    HookSource {
        System = "system",
        User = "user",
        Project = "project",
        Mdm = "mdm",
        SessionFlags = "sessionFlags",
        Plugin = "plugin",
        CloudRequirements = "cloudRequirements",
        CloudManagedConfig = "cloudManagedConfig",
        LegacyManagedConfigFile = "legacyManagedConfigFile",
        LegacyManagedConfigMdm = "legacyManagedConfigMdm",
        Unclassified = "unknown",
    }
}

record! {
    /// The params of `hook/started`.
    HookStartedNotification {
        run: HookRunSummary = "run" Required,
        thread_id: String = "threadId" Required,
        turn_id: Option<String> = "turnId" Optional,
    }
}

names! {
    HookTrustStatus {
        Managed = "managed",
        Untrusted = "untrusted",
        Trusted = "trusted",
        Modified = "modified",
    }
}

record! {
    HooksListEntry {
        cwd: String = "cwd" Required,
        errors: Vec<HookErrorInfo> = "errors" Required,
        hooks: Vec<HookMetadata> = "hooks" Required,
        warnings: Vec<String> = "warnings" Required,
    }
}

record! {
    /// The params of `hooks/list`, which is answered with [`HooksListResponse`].
    HooksListParams {
        cwds: Option<Vec<String>> = "cwds" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    new()
}

record! {
    /// The reply to `hooks/list`.
    HooksListResponse {
        data: Vec<HooksListEntry> = "data" Required,
    }
}

record! {
    HourlyScheduledTaskSchedule {
        days: Option<Vec<ScheduledTaskWeekday>> = "days" Optional,
        interval_hours: i64 = "intervalHours" Required,
    }
}

record! {
    InstalledApp {
        callable: bool = "callable" Defaulted,
        enabled: bool = "enabled" Required,
        id: String = "id" Required,
        runtime_name: Option<String> = "runtimeName" Optional,
    }
}

record! {
    LocalPluginSource {
        path: PathBuf = "path" Required,
    }
}

record! {
    /// The params of `marketplace/add`, which is answered with [`MarketplaceAddResponse`].
    MarketplaceAddParams {
        ref_name: Option<String> = "refName" Optional,
        source: String = "source" Required,
        sparse_paths: Option<Vec<String>> = "sparsePaths" Optional,
    }
    new(source: impl Into<String>)
}

record! {
    /// The reply to `marketplace/add`.
    MarketplaceAddResponse {
        already_added: bool = "alreadyAdded" Defaulted,
        installed_root: PathBuf = "installedRoot" Required,
        marketplace_name: String = "marketplaceName" Required,
    }
}

record! {
    MarketplaceInterface {
        display_name: Option<String> = "displayName" Optional,
    }
}

record! {
    MarketplaceLoadErrorInfo {
        marketplace_path: PathBuf = "marketplacePath" Required,
        message: String = "message" Required,
    }
}

record! {
    /// The params of `marketplace/remove`, which is answered with [`MarketplaceRemoveResponse`].
    MarketplaceRemoveParams {
        marketplace_name: String = "marketplaceName" Required,
    }
    new(marketplace_name: impl Into<String>)
}

record! {
    /// The reply to `marketplace/remove`.
    MarketplaceRemoveResponse {
        installed_root: Option<PathBuf> = "installedRoot" Optional,
        marketplace_name: String = "marketplaceName" Required,
    }
}

record! {
    MarketplaceUpgradeErrorInfo {
        marketplace_name: String = "marketplaceName" Required,
        message: String = "message" Required,
    }
}

record! {
    /// The params of `marketplace/upgrade`, which is answered with [`MarketplaceUpgradeResponse`].
    MarketplaceUpgradeParams {
        marketplace_name: Option<String> = "marketplaceName" Optional,
    }
    new()
}

record! {
    /// The reply to `marketplace/upgrade`.
    MarketplaceUpgradeResponse {
        errors: Vec<MarketplaceUpgradeErrorInfo> = "errors" Defaulted,
        selected_marketplaces: Vec<String> = "selectedMarketplaces" Defaulted,
        upgraded_roots: Vec<PathBuf> = "upgradedRoots" Required,
    }
}

record! {
    McpToolHookMetadata {
        additional_context_limit: Option<i64> = "additionalContextLimit" Optional,
        current_hash: String = "currentHash" Required,
        display_order: i64 = "displayOrder" Required,
        enabled: bool = "enabled" Required,
        environment_id: Option<String> = "environmentId" Optional,
        event_name: HookEventName = "eventName" Required,
        is_managed: bool = "isManaged" Required,
        key: String = "key" Required,
        matcher: Option<String> = "matcher" Optional,
        plugin_id: Option<String> = "pluginId" Optional,
        server: String = "server" Required,
        source: HookSource = "source" Required,
        source_path: PathBuf = "sourcePath" Required,
        status_message: Option<String> = "statusMessage" Optional,
        timeout_sec: i64 = "timeoutSec" Required,
        tool: String = "tool" Required,
        trust_status: HookTrustStatus = "trustStatus" Required,
    }
}

record! {
    NpmPluginSource {
        package: String = "package" Required,
        registry: Option<String> = "registry" Optional,
        version: Option<String> = "version" Optional,
    }
}

names! {
    PluginAuthPolicy {
        OnInstall = "ON_INSTALL",
        OnUse = "ON_USE",
    }
}

names! {
    PluginAvailability {
        DisabledByAdmin = "DISABLED_BY_ADMIN",
        Available = "AVAILABLE",
    }
}

record! {
    PluginDetail {
        app_templates: Vec<AppTemplateSummary> = "appTemplates" Defaulted,
        apps: Vec<AppSummary> = "apps" Defaulted,
        description: Option<String> = "description" Optional,
        hooks: Vec<PluginHookSummary> = "hooks" Defaulted,
        marketplace_name: String = "marketplaceName" Required,
        marketplace_path: Option<PathBuf> = "marketplacePath" Optional,
        mcp_servers: Vec<String> = "mcpServers" Defaulted,
        onboarding_skill: Option<SkillSummary> = "onboardingSkill" Optional,
        scheduled_tasks: Option<Vec<ScheduledTaskSummary>> = "scheduledTasks" Optional,
        share_url: Option<String> = "shareUrl" Optional,
        skills: Vec<SkillSummary> = "skills" Required,
        summary: PluginSummary = "summary" Required,
    }
}

names! {
    PluginDisabledReason {
        DisabledByAdmin = "disabled_by_admin",
        PlanNotEligible = "plan_not_eligible",
        RequiredAppUnavailable = "required_app_unavailable",
        Unclassified = "unknown",
    }
}

record! {
    PluginHookSummary {
        event_name: HookEventName = "eventName" Required,
        key: String = "key" Required,
    }
}

record! {
    /// The params of `plugin/install`, which is answered with [`PluginInstallResponse`].
    PluginInstallParams {
        install_attempt_id: Option<String> = "installAttemptId" Optional,
        marketplace_path: Option<PathBuf> = "marketplacePath" Optional,
        plugin_name: String = "pluginName" Required,
        remote_marketplace_name: Option<String> = "remoteMarketplaceName" Optional,
    }
    new(plugin_name: impl Into<String>)
}

names! {
    PluginInstallPolicy {
        NotAvailable = "NOT_AVAILABLE",
        Available = "AVAILABLE",
        InstalledByDefault = "INSTALLED_BY_DEFAULT",
    }
}

names! {
    PluginInstallPolicySource {
        WorkspaceSetting = "WORKSPACE_SETTING",
        ImplicitCanonicalApp = "IMPLICIT_CANONICAL_APP",
    }
}

record! {
    /// The reply to `plugin/install`.
    PluginInstallResponse {
        apps_needing_auth: Vec<AppSummary> = "appsNeedingAuth" Defaulted,
        auth_policy: PluginAuthPolicy = "authPolicy" Required,
    }
}

record! {
    /// The params of `plugin/installed`, which is answered with [`PluginInstalledResponse`].
    PluginInstalledParams {
        cwds: Option<Vec<PathBuf>> = "cwds" Optional,
        install_suggestion_plugin_names: Option<Vec<String>> = "installSuggestionPluginNames" Optional,
    }
    new()
}

record! {
    /// The reply to `plugin/installed`.
    PluginInstalledResponse {
        marketplace_load_errors: Option<Vec<MarketplaceLoadErrorInfo>> = "marketplaceLoadErrors" Optional,
        marketplaces: Vec<PluginMarketplaceEntry> = "marketplaces" Defaulted,
    }
}

record! {
    PluginInterface {
        brand_color: Option<String> = "brandColor" Optional,
        capabilities: Vec<String> = "capabilities" Defaulted,
        category: Option<String> = "category" Optional,
        composer_icon: Option<PathBuf> = "composerIcon" Optional,
        composer_icon_url: Option<String> = "composerIconUrl" Optional,
        default_prompt: Option<Vec<String>> = "defaultPrompt" Optional,
        developer_name: Option<String> = "developerName" Optional,
        display_name: Option<String> = "displayName" Optional,
        logo: Option<PathBuf> = "logo" Optional,
        logo_dark: Option<PathBuf> = "logoDark" Optional,
        logo_url: Option<String> = "logoUrl" Optional,
        logo_url_dark: Option<String> = "logoUrlDark" Optional,
        long_description: Option<String> = "longDescription" Optional,
        privacy_policy_url: Option<String> = "privacyPolicyUrl" Optional,
        screenshot_urls: Vec<String> = "screenshotUrls" Defaulted,
        screenshots: Vec<PathBuf> = "screenshots" Required,
        short_description: Option<String> = "shortDescription" Optional,
        terms_of_service_url: Option<String> = "termsOfServiceUrl" Optional,
        website_url: Option<String> = "websiteUrl" Optional,
    }
}

names! {
    PluginListMarketplaceKind {
        Local = "local",
        Vertical = "vertical",
        WorkspaceDirectory = "workspace-directory",
        SharedWithMe = "shared-with-me",
        CreatedByMeRemote = "created-by-me-remote",
    }
}

record! {
    /// The params of `plugin/list`, which is answered with [`PluginListResponse`].
    PluginListParams {
        cwds: Option<Vec<PathBuf>> = "cwds" Optional,
        force_refetch: Option<bool> = "forceRefetch" Optional,
        marketplace_kinds: Option<Vec<PluginListMarketplaceKind>> = "marketplaceKinds" Optional,
    }
    new()
}

record! {
    /// The reply to `plugin/list`.
    PluginListResponse {
        featured_plugin_ids: Option<Vec<String>> = "featuredPluginIds" Optional,
        marketplace_load_errors: Option<Vec<MarketplaceLoadErrorInfo>> = "marketplaceLoadErrors" Optional,
        marketplaces: Vec<PluginMarketplaceEntry> = "marketplaces" Defaulted,
    }
}

record! {
    PluginMarketplaceEntry {
        interface: Option<MarketplaceInterface> = "interface" Optional,
        name: String = "name" Required,
        path: Option<PathBuf> = "path" Optional,
        plugins: Vec<PluginSummary> = "plugins" Defaulted,
    }
}

record! {
    /// The params of `plugin/read`, which is answered with [`PluginReadResponse`].
    PluginReadParams {
        marketplace_path: Option<PathBuf> = "marketplacePath" Optional,
        plugin_name: String = "pluginName" Required,
        remote_marketplace_name: Option<String> = "remoteMarketplaceName" Optional,
    }
    new(plugin_name: impl Into<String>)
}

record! {
    /// The reply to `plugin/read`.
    PluginReadResponse {
        plugin: PluginDetail = "plugin" Required,
    }
}

record! {
    PluginReconcileChangedPlugin {
        has_apps: bool = "hasApps" Defaulted,
        has_hooks: bool = "hasHooks" Defaulted,
        has_mcps: bool = "hasMcps" Defaulted,
        has_skills: bool = "hasSkills" Required,
        id: String = "id" Required,
    }
}

record! {
    /// The params of `plugin/reconcile`, which is answered with [`PluginReconcileResponse`].
    PluginReconcileParams {
        reason: Option<String> = "reason" Optional,
    }
    new()
}

record! {
    /// The reply to `plugin/reconcile`.
    PluginReconcileResponse {
        changed_plugins: Vec<PluginReconcileChangedPlugin> = "changedPlugins" Defaulted,
        failed_materialization_remote_plugin_ids: Vec<String> = "failedMaterializationRemotePluginIds" Required,
        failed_remote_plugin_ids: Vec<String> = "failedRemotePluginIds" Required,
    }
}

record! {
    /// The params of `plugin/share/checkout`, which is answered with [`PluginShareCheckoutResponse`].
    PluginShareCheckoutParams {
        remote_plugin_id: String = "remotePluginId" Required,
    }
    new(remote_plugin_id: impl Into<String>)
}

record! {
    /// The reply to `plugin/share/checkout`.
    PluginShareCheckoutResponse {
        marketplace_name: String = "marketplaceName" Required,
        marketplace_path: PathBuf = "marketplacePath" Required,
        plugin_id: String = "pluginId" Required,
        plugin_name: String = "pluginName" Required,
        plugin_path: PathBuf = "pluginPath" Required,
        remote_plugin_id: String = "remotePluginId" Required,
        remote_version: Option<String> = "remoteVersion" Optional,
    }
}

record! {
    PluginShareContext {
        can_publish_to_workspace: Option<bool> = "canPublishToWorkspace" Optional,
        creator_account_user_id: Option<String> = "creatorAccountUserId" Optional,
        creator_name: Option<String> = "creatorName" Optional,
        discoverability: Option<PluginShareDiscoverability> = "discoverability" Optional,
        remote_plugin_id: String = "remotePluginId" Required,
        remote_version: Option<String> = "remoteVersion" Optional,
        share_principals: Option<Vec<PluginSharePrincipal>> = "sharePrincipals" Optional,
        share_url: Option<String> = "shareUrl" Optional,
    }
}

record! {
    /// The params of `plugin/share/delete`, which is answered with [`PluginShareDeleteResponse`].
    PluginShareDeleteParams {
        remote_plugin_id: String = "remotePluginId" Required,
    }
    new(remote_plugin_id: impl Into<String>)
}

record! {
    /// The reply to `plugin/share/delete`.
    PluginShareDeleteResponse {}
}

names! {
    PluginShareDiscoverability {
        Listed = "LISTED",
        Unlisted = "UNLISTED",
        Private = "PRIVATE",
    }
}

record! {
    PluginShareListItem {
        local_plugin_path: Option<PathBuf> = "localPluginPath" Optional,
        plugin: PluginSummary = "plugin" Required,
    }
}

record! {
    /// The params of `plugin/share/list`, which is answered with [`PluginShareListResponse`].
    PluginShareListParams {}
    new()
}

record! {
    /// The reply to `plugin/share/list`.
    PluginShareListResponse {
        data: Vec<PluginShareListItem> = "data" Required,
    }
}

record! {
    PluginSharePrincipal {
        name: String = "name" Required,
        principal_id: String = "principalId" Required,
        principal_type: PluginSharePrincipalType = "principalType" Required,
        role: PluginSharePrincipalRole = "role" Required,
    }
}

names! {
    PluginSharePrincipalRole {
        Reader = "reader",
        Editor = "editor",
        Owner = "owner",
    }
}

names! {
    PluginSharePrincipalType {
        User = "user",
        Group = "group",
        Workspace = "workspace",
    }
}

record! {
    /// The params of `plugin/share/save`, which is answered with [`PluginShareSaveResponse`].
    PluginShareSaveParams {
        discoverability: Option<PluginShareDiscoverability> = "discoverability" Optional,
        plugin_path: PathBuf = "pluginPath" Required,
        remote_plugin_id: Option<String> = "remotePluginId" Optional,
        share_targets: Option<Vec<PluginShareTarget>> = "shareTargets" Optional,
    }
    new(plugin_path: impl Into<PathBuf>)
}

record! {
    /// The reply to `plugin/share/save`.
    PluginShareSaveResponse {
        can_publish_to_workspace: Option<bool> = "canPublishToWorkspace" Optional,
        remote_plugin_id: String = "remotePluginId" Required,
        share_url: String = "shareUrl" Required,
    }
}

record! {
    PluginShareTarget {
        principal_id: String = "principalId" Required,
        principal_type: PluginSharePrincipalType = "principalType" Required,
        role: PluginShareTargetRole = "role" Required,
    }
    new(principal_id: impl Into<String>, principal_type: PluginSharePrincipalType, role: PluginShareTargetRole)
}

names! {
    PluginShareTargetRole {
        Reader = "reader",
        Editor = "editor",
    }
}

names! {
    PluginShareUpdateDiscoverability {
        Unlisted = "UNLISTED",
        Private = "PRIVATE",
        Listed = "LISTED",
    }
}

record! {
    /// The params of `plugin/share/updateTargets`, which is answered with [`PluginShareUpdateTargetsResponse`].
    PluginShareUpdateTargetsParams {
        discoverability: PluginShareUpdateDiscoverability = "discoverability" Required,
        remote_plugin_id: String = "remotePluginId" Required,
        share_targets: Vec<PluginShareTarget> = "shareTargets" Defaulted,
    }
    new(discoverability: PluginShareUpdateDiscoverability, remote_plugin_id: impl Into<String>, share_targets: Vec<PluginShareTarget>)
}

record! {
    /// The reply to `plugin/share/updateTargets`.
    PluginShareUpdateTargetsResponse {
        discoverability: PluginShareDiscoverability = "discoverability" Required,
        principals: Vec<PluginSharePrincipal> = "principals" Defaulted,
    }
}

record! {
    /// The params of `plugin/skill/read`, which is answered with [`PluginSkillReadResponse`].
    PluginSkillReadParams {
        remote_marketplace_name: String = "remoteMarketplaceName" Required,
        remote_plugin_id: String = "remotePluginId" Required,
        skill_name: String = "skillName" Required,
    }
    new(remote_marketplace_name: impl Into<String>, remote_plugin_id: impl Into<String>, skill_name: impl Into<String>)
}

record! {
    /// The reply to `plugin/skill/read`.
    PluginSkillReadResponse {
        contents: Option<String> = "contents" Optional,
    }
}

tagged! {
    PluginSource by "type" {
        Local(LocalPluginSource) = "local",
        Git(GitPluginSource) = "git",
        Npm(NpmPluginSource) = "npm",
        Remote(RemotePluginSource) = "remote",
    }
}

record! {
    PluginSummary {
        auth_policy: PluginAuthPolicy = "authPolicy" Required,
        availability: Option<PluginAvailability> = "availability" Optional,
        disabled_reason: Option<PluginDisabledReason> = "disabledReason" Optional,
        eligible_plan_types: Option<Vec<String>> = "eligiblePlanTypes" Optional,
        enabled: bool = "enabled" Required,
        id: String = "id" Required,
        install_policy: PluginInstallPolicy = "installPolicy" Required,
        install_policy_source: Option<PluginInstallPolicySource> = "installPolicySource" Optional,
        installed: bool = "installed" Defaulted,
        installed_at: Option<i64> = "installedAt" Optional,
        interface: Option<PluginInterface> = "interface" Optional,
        keywords: Option<Vec<String>> = "keywords" Optional,
        local_version: Option<String> = "localVersion" Optional,
        must_show_installation_interstitial: Option<bool> = "mustShowInstallationInterstitial" Optional,
        name: String = "name" Required,
        remote_plugin_id: Option<String> = "remotePluginId" Optional,
        share_context: Option<PluginShareContext> = "shareContext" Optional,
        source: PluginSource = "source" Required,
        version: Option<String> = "version" Optional,
    }
}

record! {
    /// The params of `plugin/uninstall`, which is answered with [`PluginUninstallResponse`].
    PluginUninstallParams {
        plugin_id: String = "pluginId" Required,
    }
    new(plugin_id: impl Into<String>)
}

record! {
    /// The reply to `plugin/uninstall`.
    PluginUninstallResponse {}
}

record! {
    PromptHookMetadata {
        additional_context_limit: Option<i64> = "additionalContextLimit" Optional,
        current_hash: String = "currentHash" Required,
        display_order: i64 = "displayOrder" Required,
        enabled: bool = "enabled" Required,
        environment_id: Option<String> = "environmentId" Optional,
        event_name: HookEventName = "eventName" Required,
        is_managed: bool = "isManaged" Required,
        key: String = "key" Required,
        matcher: Option<String> = "matcher" Optional,
        plugin_id: Option<String> = "pluginId" Optional,
        source: HookSource = "source" Required,
        source_path: PathBuf = "sourcePath" Required,
        status_message: Option<String> = "statusMessage" Optional,
        timeout_sec: i64 = "timeoutSec" Required,
        trust_status: HookTrustStatus = "trustStatus" Required,
    }
}

record! {
    RemotePluginSource {}
}

tagged! {
    ScheduledTaskSchedule by "type" {
        Hourly(HourlyScheduledTaskSchedule) = "hourly",
        Daily(DailyScheduledTaskSchedule) = "daily",
        Weekdays(WeekdaysScheduledTaskSchedule) = "weekdays",
        Weekly(WeeklyScheduledTaskSchedule) = "weekly",
    }
}

record! {
    ScheduledTaskSummary {
        key: String = "key" Required,
        name: String = "name" Required,
        prompt: String = "prompt" Required,
        schedule: ScheduledTaskSchedule = "schedule" Required,
    }
}

names! {
    ScheduledTaskWeekday {
        Mo = "MO",
        Tu = "TU",
        We = "WE",
        Th = "TH",
        Fr = "FR",
        Sa = "SA",
        Su = "SU",
    }
}

record! {
    SkillDependencies {
        tools: Vec<SkillToolDependency> = "tools" Defaulted,
    }
}

record! {
    SkillErrorInfo {
        message: String = "message" Required,
        path: String = "path" Required,
    }
}

record! {
    SkillInterface {
        brand_color: Option<String> = "brandColor" Optional,
        default_prompt: Option<String> = "defaultPrompt" Optional,
        display_name: Option<String> = "displayName" Optional,
        icon_large: Option<PathBuf> = "iconLarge" Optional,
        icon_large_url: Option<String> = "iconLargeUrl" Optional,
        icon_small: Option<PathBuf> = "iconSmall" Optional,
        icon_small_url: Option<String> = "iconSmallUrl" Optional,
        short_description: Option<String> = "shortDescription" Optional,
    }
}

record! {
    SkillMetadata {
        dependencies: Option<SkillDependencies> = "dependencies" Optional,
        description: String = "description" Defaulted,
        enabled: bool = "enabled" Required,
        interface: Option<SkillInterface> = "interface" Optional,
        name: String = "name" Required,
        path: PathBuf = "path" Required,
        plugin_id: Option<String> = "pluginId" Optional,
        scope: SkillScope = "scope" Required,
        short_description: Option<String> = "shortDescription" Optional,
    }
}

names! {
    SkillScope {
        User = "user",
        Repo = "repo",
        System = "system",
        Admin = "admin",
    }
}

record! {
    SkillSummary {
        description: String = "description" Defaulted,
        enabled: bool = "enabled" Required,
        interface: Option<SkillInterface> = "interface" Optional,
        name: String = "name" Required,
        path: Option<PathBuf> = "path" Optional,
        short_description: Option<String> = "shortDescription" Optional,
    }
}

record! {
    SkillToolDependency {
        command: Option<String> = "command" Optional,
        description: Option<String> = "description" Optional,
        transport: Option<String> = "transport" Optional,
        r#type: String = "type" Required,
        url: Option<String> = "url" Optional,
        value: String = "value" Required,
    }
}

record! {
    /// The params of `skills/changed`.
    SkillsChangedNotification {}
}

record! {
    /// The params of `skills/config/write`, which is answered with [`SkillsConfigWriteResponse`].
    SkillsConfigWriteParams {
        enabled: bool = "enabled" Required,
        name: Option<String> = "name" Optional,
        path: Option<PathBuf> = "path" Optional,
    }
    new(enabled: bool)
}

record! {
    /// The reply to `skills/config/write`.
    SkillsConfigWriteResponse {
        effective_enabled: bool = "effectiveEnabled" Required,
    }
}

record! {
    /// The params of `skills/extraRoots/set`, which is answered with [`SkillsExtraRootsSetResponse`].
    SkillsExtraRootsSetParams {
        extra_roots: Vec<PathBuf> = "extraRoots" Required,
    }
    new(extra_roots: Vec<PathBuf>)
}

record! {
    /// The reply to `skills/extraRoots/set`.
    SkillsExtraRootsSetResponse {}
}

record! {
    SkillsListEntry {
        cwd: String = "cwd" Required,
        errors: Vec<SkillErrorInfo> = "errors" Defaulted,
        skills: Vec<SkillMetadata> = "skills" Required,
    }
}

record! {
    /// The params of `skills/list`, which is answered with [`SkillsListResponse`].
    SkillsListParams {
        cwds: Option<Vec<String>> = "cwds" Optional,
        force_reload: Option<bool> = "forceReload" Optional,
    }
    new()
}

record! {
    /// The reply to `skills/list`.
    SkillsListResponse {
        data: Vec<SkillsListEntry> = "data" Required,
    }
}

record! {
    WeekdaysScheduledTaskSchedule {
        time: String = "time" Required,
    }
}

record! {
    WeeklyScheduledTaskSchedule {
        days: Vec<ScheduledTaskWeekday> = "days" Defaulted,
        time: String = "time" Required,
    }
}
