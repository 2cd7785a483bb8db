// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "config/batchWrite": ConfigBatchWriteParams => ConfigWriteResponse,
    "config/mcpServer/reload": McpServerRefreshParams => McpServerRefreshResponse,
    "config/read": ConfigReadParams => ConfigReadResponse,
    "config/value/write": ConfigValueWriteParams => ConfigWriteResponse,
    "configRequirements/read": ConfigRequirementsReadParams => ConfigRequirementsReadResponse,
    "experimentalFeature/enablement/set": ExperimentalFeatureEnablementSetParams => ExperimentalFeatureEnablementSetResponse,
    "experimentalFeature/list": ExperimentalFeatureListParams => ExperimentalFeatureListResponse,
    "externalAgentConfig/detect": ExternalAgentConfigDetectParams => ExternalAgentConfigDetectResponse,
    "externalAgentConfig/import": ExternalAgentConfigImportParams => ExternalAgentConfigImportResponse,
    "externalAgentConfig/import/readHistories": ExternalAgentConfigImportHistoriesReadParams => ExternalAgentConfigImportHistoriesReadResponse,
    "externalAgentConfig/import/recordHistory": ExternalAgentConfigImportHistoryRecordParams => ExternalAgentConfigImportHistoryRecordResponse,
    "permissionProfile/list": PermissionProfileListParams => PermissionProfileListResponse,
}

record! {
    AgentConfiguredHookHandler {}
}

names! {
    AllowDenyRequirement {
        Allow = "allow",
        Deny = "deny",
    }
}

record! {
    AnalyticsConfig {
        enabled: Option<bool> = "enabled" Optional,
    }
}

names! {
    AppToolApproval {
        Auto = "auto",
        Prompt = "prompt",
        Writes = "writes",
        Approve = "approve",
    }
}

record! {
    ApplicationNetworkRequirements {
        domains: BTreeMap<String, NetworkDomainPermission> = "domains" Defaulted,
        enabled: bool = "enabled" Required,
    }
}

record! {
    ApplicationRequirements {
        network: Option<ApplicationNetworkRequirements> = "network" Optional,
        storage: Option<ApplicationStorageRequirements> = "storage" Optional,
    }
}

record! {
    ApplicationStorageRequirements {
        default_project_parent: Option<PathBuf> = "defaultProjectParent" Optional,
        projectless_workspace_root: Option<PathBuf> = "projectlessWorkspaceRoot" Optional,
    }
}

record! {
    AppsConfig {
        default: Option<AppsDefaultConfig> = "_default" Optional,
    }
}

record! {
    AppsDefaultConfig {
        approvals_reviewer: Option<ApprovalsReviewer> = "approvals_reviewer" Optional,
        default_tools_approval_mode: Option<AppToolApproval> = "default_tools_approval_mode" Optional,
        destructive_enabled: Option<bool> = "destructive_enabled" Optional,
        enabled: Option<bool> = "enabled" Optional,
        open_world_enabled: Option<bool> = "open_world_enabled" Optional,
    }
}

names! {
    AutoCompactTokenLimitScope {
        Total = "total",
        BodyAfterPrefix = "body_after_prefix",
    }
}

record! {
    AutoReviewRequirements {
        ignore_rules: Option<Vec<String>> = "ignoreRules" Optional,
        required_on_models: Option<Vec<String>> = "requiredOnModels" Optional,
    }
}

names! {
    BrowserUseAccessApprovalLifetime {
        Turn = "turn",
        Thread = "thread",
    }
}

record! {
    BrowserUseConfig {
        allow_history_access: Option<bool> = "allow_history_access" Optional,
        default_origin_policy: Option<BrowserUseOriginPolicyConfig> = "default_origin_policy" Optional,
        origins: Option<BTreeMap<String, BrowserUseOriginPolicyConfig>> = "origins" Optional,
    }
}

record! {
    BrowserUseExtensionRequirements {
        request_headers: Option<Vec<RequestHeader>> = "requestHeaders" Optional,
    }
    secrets("requestHeaders")
}

record! {
    BrowserUseOriginPolicy {
        access: Option<AllowDenyRequirement> = "access" Optional,
        access_approval_lifetime: Option<BrowserUseAccessApprovalLifetime> = "accessApprovalLifetime" Optional,
        auto_review: Option<AllowDenyRequirement> = "autoReview" Optional,
        downloads: Option<AllowDenyRequirement> = "downloads" Optional,
        full_cdp_access: Option<AllowDenyRequirement> = "fullCdpAccess" Optional,
        persistent_approval: Option<bool> = "persistentApproval" Optional,
        uploads: Option<AllowDenyRequirement> = "uploads" Optional,
    }
}

record! {
    BrowserUseOriginPolicyConfig {
        access: Option<AllowDenyRequirement> = "access" Optional,
        downloads: Option<AllowDenyRequirement> = "downloads" Optional,
        full_cdp_access: Option<AllowDenyRequirement> = "full_cdp_access" Optional,
        uploads: Option<AllowDenyRequirement> = "uploads" Optional,
    }
}

record! {
    BrowserUseRequirements {
        allow_global_persistent_approval: Option<bool> = "allowGlobalPersistentApproval" Optional,
        allow_history_access: Option<bool> = "allowHistoryAccess" Optional,
        allow_webmcp: Option<bool> = "allowWebmcp" Optional,
        default_origin_policy: Option<BrowserUseOriginPolicy> = "defaultOriginPolicy" Optional,
        disable_auto_review: Option<bool> = "disableAutoReview" Optional,
        extension: Option<BrowserUseExtensionRequirements> = "extension" Optional,
        origins: Option<BTreeMap<String, BrowserUseOriginPolicy>> = "origins" Optional,
    }
}

names! {
    CliAuthCredentialsStoreMode {
        File = "file",
        Keyring = "keyring",
        Auto = "auto",
        Ephemeral = "ephemeral",
    }
}

record! {
    CommandConfiguredHookHandler {
        additional_context_limit: Option<i64> = "additionalContextLimit" Optional,
        r#async: bool = "async" Required,
        command: String = "command" Required,
        command_windows: Option<String> = "commandWindows" Optional,
        on_failure: Option<ConfiguredHookFailurePolicy> = "onFailure" Optional,
        status_message: Option<String> = "statusMessage" Optional,
        timeout_sec: Option<i64> = "timeoutSec" Optional,
    }
}

record! {
    CommandMigration {
        name: String = "name" Required,
    }
    new(name: impl Into<String>)
}

record! {
    ComputerUseConfig {
        default_app_access: Option<AllowDenyRequirement> = "default_app_access" Optional,
        macos: Option<ComputerUseMacosConfig> = "macos" Optional,
        windows: Option<ComputerUseWindowsConfig> = "windows" Optional,
    }
}

record! {
    ComputerUseMacosConfig {
        bundle_ids: Option<BTreeMap<String, AllowDenyRequirement>> = "bundle_ids" Optional,
    }
}

record! {
    ComputerUseMacosRequirements {
        bundle_ids: Option<BTreeMap<String, AllowDenyRequirement>> = "bundleIds" Optional,
    }
}

record! {
    ComputerUseRequirements {
        allow_locked_computer_use: Option<bool> = "allowLockedComputerUse" Optional,
        allow_persistent_approval: Option<bool> = "allowPersistentApproval" Optional,
        default_app_access: Option<AllowDenyRequirement> = "defaultAppAccess" Optional,
        macos: Option<ComputerUseMacosRequirements> = "macos" Optional,
        windows: Option<ComputerUseWindowsRequirements> = "windows" Optional,
    }
}

record! {
    ComputerUseWindowsConfig {
        aumids: Option<BTreeMap<String, AllowDenyRequirement>> = "aumids" Optional,
        exes: Option<Vec<ComputerUseWindowsExeConfig>> = "exes" Optional,
    }
}

record! {
    ComputerUseWindowsExeConfig {
        access: AllowDenyRequirement = "access" Required,
        binary_name: Option<String> = "binary_name" Optional,
        product_name: String = "product_name" Required,
        publisher_name: String = "publisher_name" Required,
    }
}

record! {
    ComputerUseWindowsExeRequirement {
        access: AllowDenyRequirement = "access" Required,
        binary_name: Option<String> = "binaryName" Optional,
        product_name: String = "productName" Required,
        publisher_name: String = "publisherName" Required,
    }
}

record! {
    ComputerUseWindowsRequirements {
        aumids: Option<BTreeMap<String, AllowDenyRequirement>> = "aumids" Optional,
        exes: Option<Vec<ComputerUseWindowsExeRequirement>> = "exes" Optional,
    }
}

record! {
    Config {
        analytics: Option<AnalyticsConfig> = "analytics" Optional,
        approval_policy: Option<AskForApproval> = "approval_policy" Optional,
        approvals_reviewer: Option<ApprovalsReviewer> = "approvals_reviewer" Optional,
        apps: Option<AppsConfig> = "apps" Optional,
        browser_use: Option<BrowserUseConfig> = "browser_use" Optional,
        compact_prompt: Option<String> = "compact_prompt" Optional,
        computer_use: Option<ComputerUseConfig> = "computer_use" Optional,
        desktop: Option<BTreeMap<String, Value>> = "desktop" Optional,
        developer_instructions: Option<String> = "developer_instructions" Optional,
        forced_chatgpt_workspace_id: Option<ForcedChatgptWorkspaceIds> = "forced_chatgpt_workspace_id" Optional,
        forced_login_method: Option<ForcedLoginMethod> = "forced_login_method" Optional,
        instructions: Option<String> = "instructions" Optional,
        model: Option<String> = "model" Optional,
        model_auto_compact_token_limit: Option<i64> = "model_auto_compact_token_limit" Optional,
        model_auto_compact_token_limit_scope: Option<AutoCompactTokenLimitScope> = "model_auto_compact_token_limit_scope" Optional,
        model_context_window: Option<i64> = "model_context_window" Optional,
        model_provider: Option<String> = "model_provider" Optional,
        model_reasoning_effort: Option<String> = "model_reasoning_effort" Optional,
        model_reasoning_summary: Option<ReasoningSummary> = "model_reasoning_summary" Optional,
        model_verbosity: Option<Verbosity> = "model_verbosity" Optional,
        review_model: Option<String> = "review_model" Optional,
        sandbox_mode: Option<SandboxMode> = "sandbox_mode" Optional,
        sandbox_workspace_write: Option<SandboxWorkspaceWrite> = "sandbox_workspace_write" Optional,
        service_tier: Option<String> = "service_tier" Optional,
        tools: Option<ToolsV2> = "tools" Optional,
        web_search: Option<WebSearchMode> = "web_search" Optional,
    }
}

record! {
    /// The params of `config/batchWrite`, which is answered with [`ConfigWriteResponse`].
    ConfigBatchWriteParams {
        edits: Vec<ConfigEdit> = "edits" Defaulted,
        expected_version: Option<String> = "expectedVersion" Optional,
        file_path: Option<String> = "filePath" Optional,
        reload_user_config: Option<bool> = "reloadUserConfig" Optional,
    }
    new(edits: Vec<ConfigEdit>)
}

record! {
    ConfigEdit {
        key_path: String = "keyPath" Required,
        merge_strategy: MergeStrategy = "mergeStrategy" Required,
        value: Value = "value" Required,
    }
    secrets("value")
    new(key_path: impl Into<String>, merge_strategy: MergeStrategy, value: Value)
}

record! {
    ConfigLayer {
        config: Value = "config" Required,
        disabled_reason: Option<String> = "disabledReason" Optional,
        name: ConfigLayerSource = "name" Required,
        version: String = "version" Required,
    }
    secrets("config")
}

record! {
    /// The params of `config/read`, which is answered with [`ConfigReadResponse`].
    ConfigReadParams {
        cwd: Option<String> = "cwd" Optional,
        include_layers: Option<bool> = "includeLayers" Optional,
    }
    new()
}

record! {
    /// The reply to `config/read`.
    ConfigReadResponse {
        config: Config = "config" Required,
        layers: Option<Vec<ConfigLayer>> = "layers" Optional,
        origins: BTreeMap<String, ConfigLayerMetadata> = "origins" Defaulted,
    }
}

record! {
    ConfigRequirements {
        additional_developer_instructions: Option<String> = "additionalDeveloperInstructions" Optional,
        allow_appshots: Option<bool> = "allowAppshots" Optional,
        allow_browser_and_computer_use: Option<bool> = "allowBrowserAndComputerUse" Optional,
        allow_local: Option<bool> = "allowLocal" Optional,
        allow_login_shell: Option<bool> = "allowLoginShell" Optional,
        allow_managed_hooks_only: Option<bool> = "allowManagedHooksOnly" Optional,
        allow_remote_control: Option<bool> = "allowRemoteControl" Optional,
        allowed_approval_policies: Option<Vec<AskForApproval>> = "allowedApprovalPolicies" Optional,
        allowed_approvals_reviewers: Option<Vec<ApprovalsReviewer>> = "allowedApprovalsReviewers" Optional,
        allowed_login_methods: Option<Vec<ForcedLoginMethod>> = "allowedLoginMethods" Optional,
        allowed_model_providers: Option<Vec<String>> = "allowedModelProviders" Optional,
        allowed_permission_profiles: Option<BTreeMap<String, bool>> = "allowedPermissionProfiles" Optional,
        allowed_sandbox_modes: Option<Vec<SandboxMode>> = "allowedSandboxModes" Optional,
        allowed_web_search_modes: Option<Vec<WebSearchMode>> = "allowedWebSearchModes" Optional,
        allowed_windows_sandbox_implementations: Option<Vec<WindowsSandboxImplementation>> = "allowedWindowsSandboxImplementations" Optional,
        application: Option<ApplicationRequirements> = "application" Optional,
        auto_review: Option<AutoReviewRequirements> = "autoReview" Optional,
        browser_use: Option<BrowserUseRequirements> = "browserUse" Optional,
        chatgpt_base_url: Option<String> = "chatgptBaseUrl" Optional,
        check_for_update_on_startup: Option<bool> = "checkForUpdateOnStartup" Optional,
        cli_auth_credentials_store: Option<CliAuthCredentialsStoreMode> = "cliAuthCredentialsStore" Optional,
        computer_use: Option<ComputerUseRequirements> = "computerUse" Optional,
        default_permissions: Option<String> = "defaultPermissions" Optional,
        enforce_residency: Option<ResidencyRequirement> = "enforceResidency" Optional,
        feature_requirements: Option<BTreeMap<String, bool>> = "featureRequirements" Optional,
        feedback: Option<FeedbackRequirements> = "feedback" Optional,
        hooks: Option<ManagedHooksRequirements> = "hooks" Optional,
        in_app_browser: Option<InAppBrowserRequirements> = "inAppBrowser" Optional,
        log_dir: Option<String> = "logDir" Optional,
        model_catalog_json: Option<String> = "modelCatalogJson" Optional,
        model_provider: Option<String> = "modelProvider" Optional,
        model_providers: Option<BTreeMap<String, Value>> = "modelProviders" Optional,
        models: Option<ModelsRequirements> = "models" Optional,
        network: Option<NetworkRequirements> = "network" Optional,
        otel: Option<OtelRequirements> = "otel" Optional,
        sqlite_home: Option<String> = "sqliteHome" Optional,
    }
    secrets("modelProviders")
}

record! {
    /// The params of `configRequirements/read`, which is answered with [`ConfigRequirementsReadResponse`].
    ConfigRequirementsReadParams {}
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `configRequirements/read`.
    ConfigRequirementsReadResponse {
        requirements: Option<ConfigRequirements> = "requirements" Optional,
        supports_independent_speed_modes: Option<bool> = "supportsIndependentSpeedModes" Optional,
    }
}

record! {
    /// The params of `config/value/write`, which is answered with [`ConfigWriteResponse`].
    ConfigValueWriteParams {
        expected_version: Option<String> = "expectedVersion" Optional,
        file_path: Option<String> = "filePath" Optional,
        key_path: String = "keyPath" Required,
        merge_strategy: MergeStrategy = "mergeStrategy" Required,
        value: Value = "value" Required,
    }
    secrets("value")
    new(key_path: impl Into<String>, merge_strategy: MergeStrategy, value: Value)
}

names! {
    ConfiguredHookFailurePolicy {
        Continue = "continue",
        Block = "block",
    }
}

tagged! {
    ConfiguredHookHandler by "type" {
        Command(CommandConfiguredHookHandler) = "command",
        McpTool(McpToolConfiguredHookHandler) = "mcp_tool",
        Prompt(PromptConfiguredHookHandler) = "prompt",
        Agent(AgentConfiguredHookHandler) = "agent",
    }
}

record! {
    ConfiguredHookMatcherGroup {
        hooks: Vec<ConfiguredHookHandler> = "hooks" Required,
        matcher: Option<String> = "matcher" Optional,
    }
}

record! {
    ExperimentalFeature {
        announcement: Option<String> = "announcement" Optional,
        default_enabled: bool = "defaultEnabled" Required,
        description: Option<String> = "description" Optional,
        display_name: Option<String> = "displayName" Optional,
        enabled: bool = "enabled" Required,
        name: String = "name" Required,
        stage: ExperimentalFeatureStage = "stage" Required,
    }
}

record! {
    /// The params of `experimentalFeature/enablement/set`, which is answered with [`ExperimentalFeatureEnablementSetResponse`].
    ExperimentalFeatureEnablementSetParams {
        enablement: BTreeMap<String, bool> = "enablement" Defaulted,
    }
    new(enablement: BTreeMap<String, bool>)
}

record! {
    /// The reply to `experimentalFeature/enablement/set`.
    ExperimentalFeatureEnablementSetResponse {
        enablement: BTreeMap<String, bool> = "enablement" Defaulted,
    }
}

record! {
    /// The params of `experimentalFeature/list`, which is answered with [`ExperimentalFeatureListResponse`].
    ExperimentalFeatureListParams {
        cursor: Option<String> = "cursor" Optional,
        limit: Option<i64> = "limit" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    new()
}

record! {
    /// The reply to `experimentalFeature/list`.
    ExperimentalFeatureListResponse {
        data: Vec<ExperimentalFeature> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

names! {
    ExperimentalFeatureStage {
        Beta = "beta",
        UnderDevelopment = "underDevelopment",
        Stable = "stable",
        Deprecated = "deprecated",
        Removed = "removed",
    }
}

record! {
    /// The params of `externalAgentConfig/detect`, which is answered with [`ExternalAgentConfigDetectResponse`].
    ExternalAgentConfigDetectParams {
        cwds: Option<Vec<String>> = "cwds" Optional,
        include_home: Option<bool> = "includeHome" Optional,
        max_session_age_days: Option<i64> = "maxSessionAgeDays" Optional,
        max_sessions: Option<i64> = "maxSessions" Optional,
        migration_source: Option<String> = "migrationSource" Optional,
        source: Option<String> = "source" Optional,
    }
    new()
}

record! {
    /// The reply to `externalAgentConfig/detect`.
    ExternalAgentConfigDetectResponse {
        connectors: Option<Vec<ExternalAgentDetectedConnectorCandidate>> = "connectors" Optional,
        items: Vec<ExternalAgentConfigMigrationItem> = "items" Defaulted,
    }
}

record! {
    /// The params of `externalAgentConfig/import/completed`.
    ExternalAgentConfigImportCompletedNotification {
        import_id: String = "importId" Required,
        item_type_results: Vec<ExternalAgentConfigImportTypeResult> = "itemTypeResults" Defaulted,
    }
}

record! {
    /// The params of `externalAgentConfig/import/readHistories`, which is answered with [`ExternalAgentConfigImportHistoriesReadResponse`].
    ExternalAgentConfigImportHistoriesReadParams {}
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `externalAgentConfig/import/readHistories`.
    ExternalAgentConfigImportHistoriesReadResponse {
        connectors: Vec<ExternalAgentImportedConnectorCandidate> = "connectors" Defaulted,
        data: Vec<ExternalAgentConfigImportHistory> = "data" Required,
    }
}

record! {
    ExternalAgentConfigImportHistory {
        completed_at_ms: i64 = "completedAtMs" Defaulted,
        failures: Vec<ExternalAgentConfigImportItemTypeFailure> = "failures" Defaulted,
        import_id: String = "importId" Required,
        provider_id: Option<String> = "providerId" Optional,
        successes: Vec<ExternalAgentConfigImportItemTypeSuccess> = "successes" Defaulted,
    }
}

record! {
    /// The params of `externalAgentConfig/import/recordHistory`, which is answered with [`ExternalAgentConfigImportHistoryRecordResponse`].
    ExternalAgentConfigImportHistoryRecordParams {
        item_type_results: Vec<ExternalAgentConfigImportHistoryRecordTypeResultParams> = "itemTypeResults" Defaulted,
        provider_id: String = "providerId" Required,
    }
    new(item_type_results: Vec<ExternalAgentConfigImportHistoryRecordTypeResultParams>, provider_id: impl Into<String>)
}

record! {
    /// The reply to `externalAgentConfig/import/recordHistory`.
    ExternalAgentConfigImportHistoryRecordResponse {
        import_id: String = "importId" Required,
    }
}

record! {
    ExternalAgentConfigImportHistoryRecordSuccessParams {
        cwd: Option<String> = "cwd" Optional,
        item_type: ExternalAgentConfigMigrationItemType = "itemType" Required,
        source: Option<String> = "source" Optional,
        target: Option<String> = "target" Optional,
        title: Option<String> = "title" Optional,
    }
    new(item_type: ExternalAgentConfigMigrationItemType)
}

record! {
    ExternalAgentConfigImportHistoryRecordTypeResultParams {
        failures: Vec<ExternalAgentConfigImportItemTypeFailure> = "failures" Defaulted,
        item_type: ExternalAgentConfigMigrationItemType = "itemType" Required,
        successes: Vec<ExternalAgentConfigImportHistoryRecordSuccessParams> = "successes" Defaulted,
    }
    new(failures: Vec<ExternalAgentConfigImportItemTypeFailure>, item_type: ExternalAgentConfigMigrationItemType, successes: Vec<ExternalAgentConfigImportHistoryRecordSuccessParams>)
}

record! {
    ExternalAgentConfigImportItemTypeFailure {
        cwd: Option<String> = "cwd" Optional,
        error_type: Option<String> = "errorType" Optional,
        failure_stage: String = "failureStage" Required,
        item_type: ExternalAgentConfigMigrationItemType = "itemType" Required,
        message: String = "message" Required,
        source: Option<String> = "source" Optional,
        sub_error_type: Option<String> = "subErrorType" Optional,
    }
    new(failure_stage: impl Into<String>, item_type: ExternalAgentConfigMigrationItemType, message: impl Into<String>)
}

record! {
    ExternalAgentConfigImportItemTypeSuccess {
        cwd: Option<String> = "cwd" Optional,
        item_type: ExternalAgentConfigMigrationItemType = "itemType" Required,
        source: Option<String> = "source" Optional,
        target: Option<String> = "target" Optional,
        title: Option<String> = "title" Optional,
    }
}

record! {
    /// The params of `externalAgentConfig/import`, which is answered with [`ExternalAgentConfigImportResponse`].
    ExternalAgentConfigImportParams {
        migration_items: Vec<ExternalAgentConfigMigrationItem> = "migrationItems" Defaulted,
        migration_source: Option<String> = "migrationSource" Optional,
        provider_id: Option<String> = "providerId" Optional,
        source: Option<String> = "source" Optional,
    }
    new(migration_items: Vec<ExternalAgentConfigMigrationItem>)
}

record! {
    /// The params of `externalAgentConfig/import/progress`.
    ExternalAgentConfigImportProgressNotification {
        import_id: String = "importId" Required,
        item_type_results: Vec<ExternalAgentConfigImportTypeResult> = "itemTypeResults" Defaulted,
    }
}

record! {
    /// The reply to `externalAgentConfig/import`.
    ExternalAgentConfigImportResponse {
        import_id: String = "importId" Required,
    }
}

record! {
    ExternalAgentConfigImportTypeResult {
        failures: Vec<ExternalAgentConfigImportItemTypeFailure> = "failures" Defaulted,
        item_type: ExternalAgentConfigMigrationItemType = "itemType" Required,
        successes: Vec<ExternalAgentConfigImportItemTypeSuccess> = "successes" Defaulted,
    }
}

record! {
    ExternalAgentConfigMigrationItem {
        cwd: Option<String> = "cwd" Optional,
        description: String = "description" Defaulted,
        details: Option<MigrationDetails> = "details" Optional,
        item_type: ExternalAgentConfigMigrationItemType = "itemType" Required,
    }
    new(description: impl Into<String>, item_type: ExternalAgentConfigMigrationItemType)
}

names! {
    ExternalAgentConfigMigrationItemType {
        AgentsMd = "AGENTS_MD",
        Config = "CONFIG",
        Skills = "SKILLS",
        Plugins = "PLUGINS",
        McpServerConfig = "MCP_SERVER_CONFIG",
        Subagents = "SUBAGENTS",
        Hooks = "HOOKS",
        Commands = "COMMANDS",
        Memory = "MEMORY",
        Sessions = "SESSIONS",
    }
}

record! {
    ExternalAgentDetectedConnectorCandidate {
        name: String = "name" Required,
        session_count: i64 = "sessionCount" Required,
        source: ExternalAgentDetectedConnectorSource = "source" Required,
    }
}

names! {
    ExternalAgentDetectedConnectorSource {
        RemoteMcpServersConfig = "remoteMcpServersConfig",
        SessionToolUse = "sessionToolUse",
    }
}

record! {
    ExternalAgentImportedConnectorCandidate {
        name: String = "name" Required,
        session_count: i64 = "sessionCount" Required,
        source: ExternalAgentImportedConnectorSource = "source" Required,
    }
}

names! {
    ExternalAgentImportedConnectorSource {
        RemoteMcpServersConfig = "remoteMcpServersConfig",
    }
}

record! {
    FeedbackRequirements {
        enabled: Option<bool> = "enabled" Optional,
    }
}

by_kind! {
    ForcedChatgptWorkspaceIds {
        String(String) = "string",
        Array(Vec<String>) = "array",
    }
}

names! {
    ForcedLoginMethod {
        Chatgpt = "chatgpt",
        Api = "api",
    }
}

record! {
    HookMigration {
        name: String = "name" Required,
    }
    new(name: impl Into<String>)
}

record! {
    InAppBrowserRequirements {
        allow_external_browser_settings_import: Option<bool> = "allowExternalBrowserSettingsImport" Optional,
    }
}

record! {
    ManagedHooksRequirements {
        interrupt: Option<Vec<ConfiguredHookMatcherGroup>> = "Interrupt" Optional,
        permission_request: Vec<ConfiguredHookMatcherGroup> = "PermissionRequest" Required,
        post_compact: Vec<ConfiguredHookMatcherGroup> = "PostCompact" Required,
        post_model_request: Option<Vec<ConfiguredHookMatcherGroup>> = "PostModelRequest" Optional,
        post_tool_use: Vec<ConfiguredHookMatcherGroup> = "PostToolUse" Required,
        pre_compact: Vec<ConfiguredHookMatcherGroup> = "PreCompact" Required,
        pre_model_request: Option<Vec<ConfiguredHookMatcherGroup>> = "PreModelRequest" Optional,
        pre_tool_use: Vec<ConfiguredHookMatcherGroup> = "PreToolUse" Required,
        session_end: Option<Vec<ConfiguredHookMatcherGroup>> = "SessionEnd" Optional,
        session_start: Vec<ConfiguredHookMatcherGroup> = "SessionStart" Required,
        stop: Vec<ConfiguredHookMatcherGroup> = "Stop" Required,
        subagent_start: Vec<ConfiguredHookMatcherGroup> = "SubagentStart" Required,
        subagent_stop: Vec<ConfiguredHookMatcherGroup> = "SubagentStop" Required,
        user_prompt_submit: Vec<ConfiguredHookMatcherGroup> = "UserPromptSubmit" Required,
        managed_dir: Option<String> = "managedDir" Optional,
        windows_managed_dir: Option<String> = "windowsManagedDir" Optional,
    }
}

record! {
    McpServerMigration {
        name: String = "name" Required,
    }
    new(name: impl Into<String>)
}

record! {
    /// The params of `config/mcpServer/reload`, which is answered with [`McpServerRefreshResponse`].
    McpServerRefreshParams {}
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `config/mcpServer/reload`.
    McpServerRefreshResponse {}
}

record! {
    McpToolConfiguredHookHandler {
        additional_context_limit: Option<i64> = "additionalContextLimit" Optional,
        input: BTreeMap<String, Value> = "input" Required,
        on_failure: Option<ConfiguredHookFailurePolicy> = "onFailure" Optional,
        server: String = "server" Required,
        status_message: Option<String> = "statusMessage" Optional,
        timeout_sec: Option<i64> = "timeoutSec" Optional,
        tool: String = "tool" Required,
    }
}

names! {
    MergeStrategy {
        Replace = "replace",
        Upsert = "upsert",
    }
}

record! {
    MigrationDetails {
        commands: Option<Vec<CommandMigration>> = "commands" Optional,
        hooks: Option<Vec<HookMigration>> = "hooks" Optional,
        mcp_servers: Option<Vec<McpServerMigration>> = "mcpServers" Optional,
        memory: Option<Vec<String>> = "memory" Optional,
        plugins: Option<Vec<PluginsMigration>> = "plugins" Optional,
        sessions: Option<Vec<SessionMigration>> = "sessions" Optional,
        skills: Option<Vec<SkillMigration>> = "skills" Optional,
        subagents: Option<Vec<SubagentMigration>> = "subagents" Optional,
    }
    new()
}

record! {
    ModelsRequirements {
        new_thread: Option<NewThreadModelDefaults> = "newThread" Optional,
    }
}

names! {
    NetworkDomainPermission {
        Allow = "allow",
        Deny = "deny",
    }
}

record! {
    NetworkRequirements {
        allow_local_binding: Option<bool> = "allowLocalBinding" Optional,
        allow_unix_sockets: Option<Vec<String>> = "allowUnixSockets" Optional,
        allow_upstream_proxy: Option<bool> = "allowUpstreamProxy" Optional,
        allowed_domains: Option<Vec<String>> = "allowedDomains" Optional,
        dangerously_allow_all_unix_sockets: Option<bool> = "dangerouslyAllowAllUnixSockets" Optional,
        dangerously_allow_non_loopback_proxy: Option<bool> = "dangerouslyAllowNonLoopbackProxy" Optional,
        denied_domains: Option<Vec<String>> = "deniedDomains" Optional,
        domains: Option<BTreeMap<String, NetworkDomainPermission>> = "domains" Optional,
        enabled: Option<bool> = "enabled" Optional,
        http_port: Option<i64> = "httpPort" Optional,
        managed_allowed_domains_only: Option<bool> = "managedAllowedDomainsOnly" Optional,
        review_domains: Option<Vec<String>> = "reviewDomains" Optional,
        socks_port: Option<i64> = "socksPort" Optional,
        unix_sockets: Option<BTreeMap<String, NetworkUnixSocketPermission>> = "unixSockets" Optional,
    }
}

names! {
    NetworkUnixSocketPermission {
        Allow = "allow",
        Deny = "deny",
    }
}

record! {
    NewThreadModelDefaults {
        model: Option<String> = "model" Optional,
        model_reasoning_effort: Option<String> = "modelReasoningEffort" Optional,
        service_tier: Option<String> = "serviceTier" Optional,
    }
}

keyed! {
    OtelExporter {
        None = "none",
        Statsig = "statsig",
        Gateway = "gateway",
    } {
        OtlpHttp(OtlpHttpOtelExporter) = "otlp-http",
        OtlpGrpc(OtlpGrpcOtelExporter) = "otlp-grpc",
    }
}

names! {
    OtelHttpProtocol {
        Binary = "binary",
        Json = "json",
    }
}

record! {
    OtelRequirements {
        environment: Option<String> = "environment" Optional,
        exporter: Option<OtelExporter> = "exporter" Optional,
        headers_helper: Option<String> = "headers_helper" Optional,
        headers_helper_refresh_interval_ms: Option<i64> = "headers_helper_refresh_interval_ms" Optional,
        log_agent_responses: Option<bool> = "log_agent_responses" Optional,
        log_guardian_assessments: Option<bool> = "log_guardian_assessments" Optional,
        log_sse_deltas: Option<bool> = "log_sse_deltas" Optional,
        log_user_prompt: Option<bool> = "log_user_prompt" Optional,
        metrics_exporter: Option<OtelExporter> = "metrics_exporter" Optional,
        span_attributes: Option<BTreeMap<String, String>> = "span_attributes" Optional,
        tool_result: Option<OtelToolResultLogConfig> = "tool_result" Optional,
        trace_exporter: Option<OtelExporter> = "trace_exporter" Optional,
        tracestate: Option<BTreeMap<String, BTreeMap<String, String>>> = "tracestate" Optional,
    }
}

record! {
    OtelTlsConfig {
        ca_certificate: Option<String> = "ca-certificate" Optional,
        client_certificate: Option<String> = "client-certificate" Optional,
        client_private_key: Option<String> = "client-private-key" Optional,
    }
    secrets("client-private-key")
}

record! {
    OtelToolResultLogConfig {
        max_bytes: i64 = "max_bytes" Required,
    }
}

record! {
    OtlpGrpcOtelExporter {
        endpoint: String = "endpoint" Required,
        headers: BTreeMap<String, String> = "headers" Defaulted,
        tls: Option<OtelTlsConfig> = "tls" Optional,
    }
    secrets("headers")
}

record! {
    OtlpHttpOtelExporter {
        endpoint: String = "endpoint" Required,
        headers: BTreeMap<String, String> = "headers" Defaulted,
        protocol: OtelHttpProtocol = "protocol" Required,
        tls: Option<OtelTlsConfig> = "tls" Optional,
    }
    secrets("headers")
}

record! {
    /// The params of `permissionProfile/list`, which is answered with [`PermissionProfileListResponse`].
    PermissionProfileListParams {
        cursor: Option<String> = "cursor" Optional,
        cwd: Option<String> = "cwd" Optional,
        limit: Option<i64> = "limit" Optional,
    }
    new()
}

record! {
    /// The reply to `permissionProfile/list`.
    PermissionProfileListResponse {
        data: Vec<PermissionProfileSummary> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    PermissionProfileSummary {
        allowed: bool = "allowed" Required,
        description: Option<String> = "description" Optional,
        id: String = "id" Required,
    }
}

record! {
    PluginsMigration {
        marketplace_name: String = "marketplaceName" Required,
        plugin_names: Vec<String> = "pluginNames" Defaulted,
    }
    new(marketplace_name: impl Into<String>, plugin_names: Vec<String>)
}

record! {
    PromptConfiguredHookHandler {}
}

record! {
    RequestHeader {
        name: String = "name" Required,
        value: String = "value" Required,
    }
}

names! {
    ResidencyRequirement {
        Us = "us",
    }
}

record! {
    SandboxWorkspaceWrite {
        exclude_slash_tmp: Option<bool> = "exclude_slash_tmp" Optional,
        exclude_tmpdir_env_var: Option<bool> = "exclude_tmpdir_env_var" Optional,
        network_access: Option<bool> = "network_access" Optional,
        writable_roots: Option<Vec<String>> = "writable_roots" Optional,
    }
}

record! {
    SessionMigration {
        cwd: String = "cwd" Required,
        path: String = "path" Required,
        title: Option<String> = "title" Optional,
    }
    new(cwd: impl Into<String>, path: impl Into<String>)
}

record! {
    SkillMigration {
        name: String = "name" Required,
    }
    new(name: impl Into<String>)
}

record! {
    SubagentMigration {
        name: String = "name" Required,
    }
    new(name: impl Into<String>)
}

record! {
    ToolsV2 {
        web_search: Option<WebSearchToolConfig> = "web_search" Optional,
    }
}

names! {
    Verbosity {
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

names! {
    WebSearchContextSize {
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

record! {
    WebSearchLocation {
        city: Option<String> = "city" Optional,
        country: Option<String> = "country" Optional,
        region: Option<String> = "region" Optional,
        timezone: Option<String> = "timezone" Optional,
    }
}

names! {
    WebSearchMode {
        Disabled = "disabled",
        Cached = "cached",
        Indexed = "indexed",
        Live = "live",
    }
}

record! {
    WebSearchToolConfig {
        allowed_domains: Option<Vec<String>> = "allowed_domains" Optional,
        context_size: Option<WebSearchContextSize> = "context_size" Optional,
        location: Option<WebSearchLocation> = "location" Optional,
    }
}

names! {
    WindowsSandboxImplementation {
        Elevated = "elevated",
        Unelevated = "unelevated",
        Mxc = "mxc",
    }
}
