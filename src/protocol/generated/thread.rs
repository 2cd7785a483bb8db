// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "thread/approveGuardianDeniedAction": ThreadApproveGuardianDeniedActionParams => ThreadApproveGuardianDeniedActionResponse,
    "thread/archive": ThreadArchiveParams => ThreadArchiveResponse,
    "thread/attachment/add": ThreadAttachmentAddParams => ThreadAttachmentAddResponse,
    "thread/attachment/list": ThreadAttachmentListParams => ThreadAttachmentListResponse,
    "thread/attachment/remove": ThreadAttachmentRemoveParams => ThreadAttachmentRemoveResponse,
    "thread/attachmentOwner/list": ThreadAttachmentOwnerListParams => ThreadAttachmentOwnerListResponse,
    "thread/backgroundTerminals/clean": ThreadBackgroundTerminalsCleanParams => ThreadBackgroundTerminalsCleanResponse,
    "thread/backgroundTerminals/list": ThreadBackgroundTerminalsListParams => ThreadBackgroundTerminalsListResponse,
    "thread/backgroundTerminals/terminate": ThreadBackgroundTerminalsTerminateParams => ThreadBackgroundTerminalsTerminateResponse,
    "thread/compact/start": ThreadCompactStartParams => ThreadCompactStartResponse,
    "thread/delete": ThreadDeleteParams => ThreadDeleteResponse,
    "thread/fork": ThreadForkParams => ThreadForkResponse,
    "thread/goal/clear": ThreadGoalClearParams => ThreadGoalClearResponse,
    "thread/goal/get": ThreadGoalGetParams => ThreadGoalGetResponse,
    "thread/goal/set": ThreadGoalSetParams => ThreadGoalSetResponse,
    "thread/inject_items": ThreadInjectItemsParams => ThreadInjectItemsResponse,
    "thread/items/list": ThreadItemsListParams => ThreadItemsListResponse,
    "thread/list": ThreadListParams => ThreadListResponse,
    "thread/loaded/list": ThreadLoadedListParams => ThreadLoadedListResponse,
    "thread/metadata/update": ThreadMetadataUpdateParams => ThreadMetadataUpdateResponse,
    "thread/name/set": ThreadSetNameParams => ThreadSetNameResponse,
    "thread/read": ThreadReadParams => ThreadReadResponse,
    "thread/resume": ThreadResumeParams => ThreadResumeResponse,
    "thread/revert": ThreadRevertParams => ThreadRevertResponse,
    "thread/section/move": ThreadSectionMoveParams => ThreadSectionMoveResponse,
    "thread/settings/update": ThreadSettingsUpdateParams => ThreadSettingsUpdateResponse,
    "thread/shellCommand": ThreadShellCommandParams => ThreadShellCommandResponse,
    "thread/start": ThreadStartParams => ThreadStartResponse,
    "thread/turns/list": ThreadTurnsListParams => ThreadTurnsListResponse,
    "thread/unarchive": ThreadUnarchiveParams => ThreadUnarchiveResponse,
    "thread/unsubscribe": ThreadUnsubscribeParams => ThreadUnsubscribeResponse,
    "threadSection/create": ThreadSectionCreateParams => ThreadSectionCreateResponse,
    "threadSection/delete": ThreadSectionDeleteParams => ThreadSectionDeleteResponse,
    "threadSection/list": ThreadSectionListParams => ThreadSectionListResponse,
    "threadSection/update": ThreadSectionUpdateParams => ThreadSectionUpdateResponse,
}

record! {
    ActivePermissionProfile {
        extends: Option<String> = "extends" Optional,
        id: String = "id" Required,
    }
}

record! {
    ActiveThreadStatus {
        active_flags: Vec<ThreadActiveFlag> = "activeFlags" Defaulted,
    }
}

record! {
    AttachmentThreadTurnMetadataRecord {
        path: PathBuf = "path" Required,
    }
}

record! {
    BemItemPromotedThreadRealtimeItem {
        id: String = "id" Required,
        item_id: String = "item_id" Required,
        observed_at_ms: Option<i64> = "observedAtMs" Optional,
        presentation: ThreadRealtimeBemItemPresentation = "presentation" Required,
        realtime_session_id: String = "realtimeSessionId" Required,
        turn_id: String = "turn_id" Required,
    }
}

tagged! {
    CapabilityRootLocation by "type" {
        Environment(EnvironmentCapabilityRootLocation) = "environment",
    }
}

record! {
    CompletedThreadPredictionResult {
        text: Option<String> = "text" Optional,
    }
}

record! {
    /// The params of `thread/compacted`.
    ContextCompactedNotification {
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

tagged! {
    DynamicToolNamespaceTool by "type" {
        Function(FunctionDynamicToolNamespaceTool) = "function",
    }
}

tagged! {
    DynamicToolSpec by "type" {
        Function(FunctionDynamicToolSpec) = "function",
        Namespace(NamespaceDynamicToolSpec) = "namespace",
    }
}

record! {
    EnvironmentCapabilityRootLocation {
        environment_id: String = "environmentId" Required,
        path: String = "path" Required,
    }
    new(environment_id: impl Into<String>, path: impl Into<String>)
}

record! {
    /// The params of `thread/environment/connected`.
    /// The params of `thread/environment/disconnected`.
    EnvironmentConnectionNotification {
        environment_id: String = "environmentId" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    FailedThreadPredictionResult {}
}

record! {
    FrameThreadRealtimeItem {
        channels: ThreadRealtimeFrameChannels = "channels" Required,
        id: String = "id" Required,
        observed_at_ms: Option<i64> = "observedAtMs" Optional,
        realtime_session_id: String = "realtimeSessionId" Required,
    }
}

record! {
    FunctionDynamicToolNamespaceTool {
        defer_loading: Option<bool> = "deferLoading" Optional,
        description: String = "description" Defaulted,
        input_schema: Value = "inputSchema" Required,
        name: String = "name" Required,
        output_schema: Option<Value> = "outputSchema" Optional,
    }
    new(description: impl Into<String>, input_schema: Value, name: impl Into<String>)
}

record! {
    FunctionDynamicToolSpec {
        defer_loading: Option<bool> = "deferLoading" Optional,
        description: String = "description" Defaulted,
        input_schema: Value = "inputSchema" Required,
        name: String = "name" Required,
        output_schema: Option<Value> = "outputSchema" Optional,
    }
    new(description: impl Into<String>, input_schema: Value, name: impl Into<String>)
}

record! {
    GitInfo {
        branch: Option<String> = "branch" Optional,
        origin_url: Option<String> = "originUrl" Optional,
        sha: Option<String> = "sha" Optional,
    }
}

record! {
    IdleThreadStatus {}
}

record! {
    InlineMarkdownThreadRealtimeBemItemPresentation {}
}

record! {
    InlineVisualizationThreadRealtimeBemItemPresentation {
        index: i64 = "index" Required,
    }
}

record! {
    ItemThreadItemsListAnchor {
        item_id: String = "itemId" Required,
    }
    new(item_id: impl Into<String>)
}

record! {
    NamespaceDynamicToolSpec {
        description: String = "description" Defaulted,
        name: String = "name" Required,
        tools: Vec<DynamicToolNamespaceTool> = "tools" Defaulted,
    }
    new(description: impl Into<String>, name: impl Into<String>, tools: Vec<DynamicToolNamespaceTool>)
}

record! {
    NotLoadedThreadStatus {}
}

names! {
    ProjectChangeType {
        Created = "created",
        Updated = "updated",
        Deleted = "deleted",
    }
}

record! {
    /// The params of `project/changed`.
    ProjectChangedNotification {
        change_type: ProjectChangeType = "changeType" Required,
        project_id: String = "projectId" Required,
    }
}

names! {
    RealtimeConversationVersion {
        V1 = "v1",
        V2 = "v2",
        V3 = "v3",
    }
}

record! {
    RealtimeSessionClosedThreadRealtimeItem {
        id: String = "id" Required,
        observed_at_ms: Option<i64> = "observedAtMs" Optional,
        outcome: ThreadRealtimeSessionOutcome = "outcome" Required,
        realtime_session_id: String = "realtimeSessionId" Required,
    }
}

record! {
    RealtimeSessionStartedThreadRealtimeItem {
        id: String = "id" Required,
        observed_at_ms: Option<i64> = "observedAtMs" Optional,
        realtime_session_id: String = "realtimeSessionId" Required,
    }
}

names! {
    SandboxMode {
        ReadOnly = "read-only",
        WorkspaceWrite = "workspace-write",
        DangerFullAccess = "danger-full-access",
    }
}

record! {
    SelectedCapabilityRoot {
        id: String = "id" Required,
        location: CapabilityRootLocation = "location" Required,
    }
    new(id: impl Into<String>, location: CapabilityRootLocation)
}

record! {
    SessionInputSavedThreadRealtimeItem {
        id: String = "id" Required,
        input: String = "input" Required,
        input_item_id: String = "input_item_id" Required,
        observed_at_ms: Option<i64> = "observedAtMs" Optional,
        realtime_session_id: String = "realtimeSessionId" Required,
        reason: ThreadRealtimeSessionInputReason = "reason" Required,
        source_event_ids: Vec<String> = "source_event_ids" Required,
    }
}

keyed! {
    SessionSource {
        Cli = "cli",
        Vscode = "vscode",
        Exec = "exec",
        AppServer = "appServer",
        Unclassified = "unknown",
    } {
        Custom(String) = "custom",
        SubAgent(SubAgentSource) = "subAgent",
    }
}

names! {
    SortDirection {
        Asc = "asc",
        Desc = "desc",
    }
}

record! {
    SteerInlineImageThreadTurnMetadataRecord {
        client_id: Option<String> = "clientId" Optional,
        content_index: i64 = "contentIndex" Required,
    }
}

record! {
    SteerThreadTurnMetadataRecord {
        client_id: Option<String> = "clientId" Optional,
        content_index: i64 = "contentIndex" Required,
        input: UserInput = "input" Required,
    }
}

keyed! {
    SubAgentSource {
        Review = "review",
        Compact = "compact",
        MemoryConsolidation = "memory_consolidation",
    } {
        ThreadSpawn(ThreadSpawnSubAgentSource) = "thread_spawn",
        Other(String) = "other",
    }
}

record! {
    SystemErrorThreadStatus {}
}

record! {
    Thread {
        agent_nickname: Option<String> = "agentNickname" Optional,
        agent_role: Option<String> = "agentRole" Optional,
        attached_to_thread_id: Option<String> = "attachedToThreadId" Optional,
        can_accept_direct_input: Option<bool> = "canAcceptDirectInput" Optional,
        cli_version: String = "cliVersion" Defaulted,
        created_at: i64 = "createdAt" Defaulted,
        cwd: PathBuf = "cwd" Required,
        daybreak_enabled: Option<bool> = "daybreakEnabled" Optional,
        daybreak_program_propagation_enrolled: Option<bool> = "daybreakProgramPropagationEnrolled" Optional,
        environments: Option<Vec<ThreadEnvironment>> = "environments" Optional,
        ephemeral: bool = "ephemeral" Defaulted,
        extra_data: Option<ThreadExtra> = "extra" Optional,
        forked_from_id: Option<String> = "forkedFromId" Optional,
        git_info: Option<GitInfo> = "gitInfo" Optional,
        history_mode: Option<ThreadHistoryMode> = "historyMode" Optional,
        id: String = "id" Required,
        model: Option<String> = "model" Optional,
        model_provider: String = "modelProvider" Required,
        name: Option<String> = "name" Optional,
        originator: Option<String> = "originator" Optional,
        parent_thread_id: Option<String> = "parentThreadId" Optional,
        path: Option<String> = "path" Optional,
        preview: String = "preview" Defaulted,
        project_id: Option<String> = "projectId" Defaulted,
        reasoning_effort: Option<String> = "reasoningEffort" Optional,
        recency_at: Option<i64> = "recencyAt" Optional,
        section: Option<ThreadSection> = "section" Optional,
        section_entered_at: Option<i64> = "sectionEnteredAt" Optional,
        session_id: String = "sessionId" Required,
        source: SessionSource = "source" Required,
        status: ThreadStatus = "status" Required,
        thread_source: Option<String> = "threadSource" Optional,
        turns: Vec<Turn> = "turns" Defaulted,
        updated_at: i64 = "updatedAt" Defaulted,
    }
}

names! {
    ThreadActiveFlag {
        WaitingOnApproval = "waitingOnApproval",
        WaitingOnUserInput = "waitingOnUserInput",
    }
}

record! {
    /// The params of `thread/approveGuardianDeniedAction`, which is answered with [`ThreadApproveGuardianDeniedActionResponse`].
    ThreadApproveGuardianDeniedActionParams {
        event: Value = "event" Required,
        thread_id: String = "threadId" Required,
    }
    new(event: Value, thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/approveGuardianDeniedAction`.
    ThreadApproveGuardianDeniedActionResponse {}
}

record! {
    /// The params of `thread/archive`, which is answered with [`ThreadArchiveResponse`].
    ThreadArchiveParams {
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/archive`.
    ThreadArchiveResponse {}
}

record! {
    /// The params of `thread/archived`.
    ThreadArchivedNotification {
        thread_id: String = "threadId" Required,
    }
}

record! {
    ThreadAttachment {
        attachment_type: String = "attachmentType" Required,
        created_at: i64 = "createdAt" Defaulted,
        id: String = "id" Required,
        identity_key: String = "identityKey" Required,
        payload: Value = "payload" Required,
    }
}

names! {
    ThreadAttachmentAddOutcome {
        Created = "created",
        Existing = "existing",
    }
}

record! {
    /// The params of `thread/attachment/add`, which is answered with [`ThreadAttachmentAddResponse`].
    ThreadAttachmentAddParams {
        attachment_type: String = "attachmentType" Required,
        identity_key: String = "identityKey" Required,
        payload: Value = "payload" Required,
        thread_id: String = "threadId" Required,
    }
    new(attachment_type: impl Into<String>, identity_key: impl Into<String>, payload: Value, thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/attachment/add`.
    ThreadAttachmentAddResponse {
        attachment: ThreadAttachment = "attachment" Required,
        outcome: ThreadAttachmentAddOutcome = "outcome" Required,
    }
}

record! {
    /// The params of `thread/attachment/list`, which is answered with [`ThreadAttachmentListResponse`].
    ThreadAttachmentListParams {
        cursor: Option<String> = "cursor" Optional,
        limit: Option<i64> = "limit" Optional,
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/attachment/list`.
    ThreadAttachmentListResponse {
        data: Vec<ThreadAttachment> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

names! {
    ThreadAttachmentOperation {
        Created = "created",
        Deleted = "deleted",
    }
}

record! {
    ThreadAttachmentOwner {
        archived: bool = "archived" Defaulted,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/attachmentOwner/list`, which is answered with [`ThreadAttachmentOwnerListResponse`].
    ThreadAttachmentOwnerListParams {
        archived: Option<bool> = "archived" Optional,
        attachment_type: String = "attachmentType" Required,
        cursor: Option<String> = "cursor" Optional,
        identity_key: String = "identityKey" Required,
        limit: Option<i64> = "limit" Optional,
    }
    new(attachment_type: impl Into<String>, identity_key: impl Into<String>)
}

record! {
    /// The reply to `thread/attachmentOwner/list`.
    ThreadAttachmentOwnerListResponse {
        data: Vec<ThreadAttachmentOwner> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    /// The params of `thread/attachment/remove`, which is answered with [`ThreadAttachmentRemoveResponse`].
    ThreadAttachmentRemoveParams {
        attachment_type: String = "attachmentType" Required,
        identity_key: String = "identityKey" Required,
        thread_id: String = "threadId" Required,
    }
    new(attachment_type: impl Into<String>, identity_key: impl Into<String>, thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/attachment/remove`.
    ThreadAttachmentRemoveResponse {}
}

record! {
    /// The params of `thread/attachment/updated`.
    ThreadAttachmentUpdatedNotification {
        attachment_id: String = "attachmentId" Required,
        attachment_type: String = "attachmentType" Required,
        identity_key: String = "identityKey" Required,
        operation: ThreadAttachmentOperation = "operation" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    ThreadBackgroundTerminal {
        command: String = "command" Required,
        cpu_percent: Option<f64> = "cpuPercent" Optional,
        cwd: PathBuf = "cwd" Required,
        item_id: String = "itemId" Required,
        os_pid: Option<i64> = "osPid" Optional,
        process_id: String = "processId" Required,
        rss_kb: Option<i64> = "rssKb" Optional,
    }
}

record! {
    /// The params of the experimental `thread/backgroundTerminals/clean`, which is answered with [`ThreadBackgroundTerminalsCleanResponse`].
    ThreadBackgroundTerminalsCleanParams {
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to the experimental `thread/backgroundTerminals/clean`.
    ThreadBackgroundTerminalsCleanResponse {}
}

record! {
    /// The params of the experimental `thread/backgroundTerminals/list`, which is answered with [`ThreadBackgroundTerminalsListResponse`].
    ThreadBackgroundTerminalsListParams {
        cursor: Option<String> = "cursor" Optional,
        limit: Option<i64> = "limit" Optional,
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to the experimental `thread/backgroundTerminals/list`.
    ThreadBackgroundTerminalsListResponse {
        data: Vec<ThreadBackgroundTerminal> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    /// The params of the experimental `thread/backgroundTerminals/terminate`, which is answered with [`ThreadBackgroundTerminalsTerminateResponse`].
    ThreadBackgroundTerminalsTerminateParams {
        process_id: String = "processId" Required,
        thread_id: String = "threadId" Required,
    }
    new(process_id: impl Into<String>, thread_id: impl Into<String>)
}

record! {
    /// The reply to the experimental `thread/backgroundTerminals/terminate`.
    ThreadBackgroundTerminalsTerminateResponse {
        terminated: bool = "terminated" Defaulted,
    }
}

record! {
    /// The params of `thread/closed`.
    ThreadClosedNotification {
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/compact/start`, which is answered with [`ThreadCompactStartResponse`].
    ThreadCompactStartParams {
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/compact/start`.
    ThreadCompactStartResponse {}
}

record! {
    /// The params of `thread/delete`, which is answered with [`ThreadDeleteResponse`].
    ThreadDeleteParams {
        saved_side_chat_ids: Option<Vec<String>> = "savedSideChatIds" Optional,
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/delete`.
    ThreadDeleteResponse {}
}

record! {
    /// The params of `thread/deleted`.
    ThreadDeletedNotification {
        thread_id: String = "threadId" Required,
    }
}

record! {
    ThreadEnvironment {
        cwd: PathBuf = "cwd" Required,
        environment_id: String = "environmentId" Required,
        runtime_workspace_roots: Vec<PathBuf> = "runtimeWorkspaceRoots" Required,
    }
}

record! {
    ThreadExtra {}
}

record! {
    /// The params of `thread/fork`, which is answered with [`ThreadForkResponse`].
    ThreadForkParams {
        approval_policy: Option<AskForApproval> = "approvalPolicy" Optional,
        approvals_reviewer: Option<ApprovalsReviewer> = "approvalsReviewer" Optional,
        attach_to_source: Option<bool> = "attachToSource" Optional,
        base_instructions: Option<String> = "baseInstructions" Optional,
        before_turn_id: Option<String> = "beforeTurnId" Optional,
        config: Option<BTreeMap<String, Value>> = "config" Optional,
        cwd: Option<String> = "cwd" Optional,
        defer_goal_continuation: Option<bool> = "deferGoalContinuation" Optional,
        developer_instructions: Option<String> = "developerInstructions" Optional,
        ephemeral: Option<bool> = "ephemeral" Optional,
        exclude_turns: Option<bool> = "excludeTurns" Optional,
        experimental_disable_prediction_mcp: Option<bool> = "experimentalDisablePredictionMcp" Optional,
        experimental_prediction_mode: Option<bool> = "experimentalPredictionMode" Optional,
        last_turn_id: Option<String> = "lastTurnId" Optional,
        model: Option<String> = "model" Optional,
        model_provider: Option<String> = "modelProvider" Optional,
        path: Option<String> = "path" Optional,
        permissions: Option<String> = "permissions" Optional,
        runtime_workspace_roots: Option<Vec<PathBuf>> = "runtimeWorkspaceRoots" Optional,
        sandbox: Option<SandboxMode> = "sandbox" Optional,
        service_tier: Option<Option<String>> = "serviceTier" Optional,
        thread_id: String = "threadId" Required,
        thread_source: Option<String> = "threadSource" Optional,
        use_search_mcp: Option<bool> = "useSearchMcp" Optional,
    }
    secrets("config")
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/fork`.
    ThreadForkResponse {
        active_permission_profile: Option<ActivePermissionProfile> = "activePermissionProfile" Optional,
        approval_policy: AskForApproval = "approvalPolicy" Required,
        approvals_reviewer: ApprovalsReviewer = "approvalsReviewer" Required,
        cwd: PathBuf = "cwd" Required,
        disabled_plugin_ids: Option<Vec<String>> = "disabledPluginIds" Optional,
        instruction_sources: Option<Vec<PathBuf>> = "instructionSources" Optional,
        model: String = "model" Required,
        model_provider: String = "modelProvider" Required,
        multi_agent_mode: Option<MultiAgentMode> = "multiAgentMode" Optional,
        reasoning_effort: Option<String> = "reasoningEffort" Optional,
        runtime_workspace_roots: Option<Vec<PathBuf>> = "runtimeWorkspaceRoots" Optional,
        sandbox: SandboxPolicy = "sandbox" Required,
        service_tier: Option<String> = "serviceTier" Optional,
        thread: Thread = "thread" Required,
    }
}

record! {
    ThreadGoal {
        created_at: i64 = "createdAt" Defaulted,
        objective: String = "objective" Required,
        status: ThreadGoalStatus = "status" Required,
        thread_id: String = "threadId" Required,
        time_used_seconds: i64 = "timeUsedSeconds" Required,
        token_budget: Option<i64> = "tokenBudget" Optional,
        tokens_used: i64 = "tokensUsed" Required,
        updated_at: i64 = "updatedAt" Defaulted,
    }
}

record! {
    /// The params of `thread/goal/clear`, which is answered with [`ThreadGoalClearResponse`].
    ThreadGoalClearParams {
        origin: Option<ThreadGoalMutationOrigin> = "origin" Optional,
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/goal/clear`.
    ThreadGoalClearResponse {
        cleared: bool = "cleared" Defaulted,
    }
}

record! {
    /// The params of `thread/goal/cleared`.
    ThreadGoalClearedNotification {
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/goal/get`, which is answered with [`ThreadGoalGetResponse`].
    ThreadGoalGetParams {
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/goal/get`.
    ThreadGoalGetResponse {
        goal: Option<ThreadGoal> = "goal" Optional,
    }
}

names! {
    ThreadGoalMutationOrigin {
        User = "user",
        Automatic = "automatic",
    }
}

record! {
    /// The params of `thread/goal/set`, which is answered with [`ThreadGoalSetResponse`].
    ThreadGoalSetParams {
        objective: Option<String> = "objective" Optional,
        origin: Option<ThreadGoalMutationOrigin> = "origin" Optional,
        status: Option<ThreadGoalStatus> = "status" Optional,
        thread_id: String = "threadId" Required,
        token_budget: Option<i64> = "tokenBudget" Optional,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/goal/set`.
    ThreadGoalSetResponse {
        goal: ThreadGoal = "goal" Required,
    }
}

names! {
    ThreadGoalStatus {
        Active = "active",
        Paused = "paused",
        Blocked = "blocked",
        UsageLimited = "usageLimited",
        BudgetLimited = "budgetLimited",
        Complete = "complete",
    }
}

record! {
    /// The params of `thread/goal/updated`.
    ThreadGoalUpdatedNotification {
        goal: ThreadGoal = "goal" Required,
        thread_id: String = "threadId" Required,
        turn_id: Option<String> = "turnId" Optional,
    }
}

names! {
    ThreadHistoryMode {
        Legacy = "legacy",
        Paginated = "paginated",
    }
}

record! {
    /// The params of `thread/inject_items`, which is answered with [`ThreadInjectItemsResponse`].
    ThreadInjectItemsParams {
        items: Vec<Value> = "items" Defaulted,
        thread_id: String = "threadId" Required,
    }
    new(items: Vec<Value>, thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/inject_items`.
    ThreadInjectItemsResponse {}
}

record! {
    ThreadItemEntry {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        item: ThreadItem = "item" Required,
        output_deferred: Option<bool> = "outputDeferred" Optional,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        turn_id: String = "turnId" Required,
    }
}

record! {
    ThreadItemOutputDeferral {
        command_execution: Option<bool> = "commandExecution" Optional,
        mcp_tool_call: Option<bool> = "mcpToolCall" Optional,
    }
    new()
}

tagged! {
    ThreadItemsListAnchor by "type" {
        Item(ItemThreadItemsListAnchor) = "item",
    }
}

by_kind! {
    ThreadItemsListCursor {
        String(String) = "string",
        Object(ThreadItemsListAnchor) = "object",
    }
}

record! {
    /// The params of `thread/items/list`, which is answered with [`ThreadItemsListResponse`].
    ThreadItemsListParams {
        cursor: Option<ThreadItemsListCursor> = "cursor" Optional,
        defer_output: Option<ThreadItemOutputDeferral> = "deferOutput" Optional,
        limit: Option<i64> = "limit" Optional,
        sort_direction: Option<SortDirection> = "sortDirection" Optional,
        thread_id: String = "threadId" Required,
        turn_id: Option<String> = "turnId" Optional,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/items/list`.
    ThreadItemsListResponse {
        backwards_cursor: Option<String> = "backwardsCursor" Optional,
        data: Vec<ThreadItemEntry> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

by_kind! {
    ThreadListCwdFilter {
        String(String) = "string",
        Array(Vec<String>) = "array",
    }
}

record! {
    /// The params of `thread/list`, which is answered with [`ThreadListResponse`].
    ThreadListParams {
        ancestor_thread_id: Option<String> = "ancestorThreadId" Optional,
        archived: Option<bool> = "archived" Optional,
        attached_to_thread_id: Option<String> = "attachedToThreadId" Optional,
        current_account_only: Option<bool> = "currentAccountOnly" Optional,
        cursor: Option<String> = "cursor" Optional,
        cwd: Option<ThreadListCwdFilter> = "cwd" Optional,
        excluded_thread_ids: Option<Vec<String>> = "excludedThreadIds" Optional,
        include_attached_threads: Option<bool> = "includeAttachedThreads" Optional,
        included_thread_ids: Option<Vec<String>> = "includedThreadIds" Optional,
        limit: Option<i64> = "limit" Optional,
        model_providers: Option<Vec<String>> = "modelProviders" Optional,
        originators: Option<Vec<String>> = "originators" Optional,
        parent_thread_id: Option<String> = "parentThreadId" Optional,
        project_id: Option<Option<String>> = "projectId" Optional,
        search_term: Option<String> = "searchTerm" Optional,
        section_id: Option<Option<String>> = "sectionId" Optional,
        sort_direction: Option<SortDirection> = "sortDirection" Optional,
        sort_key: Option<ThreadSortKey> = "sortKey" Optional,
        source_kinds: Option<Vec<ThreadSourceKind>> = "sourceKinds" Optional,
        use_state_db_only: Option<bool> = "useStateDbOnly" Optional,
    }
    new()
}

record! {
    /// The reply to `thread/list`.
    ThreadListResponse {
        backwards_cursor: Option<String> = "backwardsCursor" Optional,
        data: Vec<Thread> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
        read_states: Option<BTreeMap<String, ThreadReadState>> = "readStates" Optional,
    }
}

record! {
    /// The params of `thread/loaded/list`, which is answered with [`ThreadLoadedListResponse`].
    ThreadLoadedListParams {
        cursor: Option<String> = "cursor" Optional,
        limit: Option<i64> = "limit" Optional,
    }
    new()
}

record! {
    /// The reply to `thread/loaded/list`.
    ThreadLoadedListResponse {
        data: Vec<String> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    ThreadMetadataEntry {
        first_seen_ordinal: i64 = "firstSeenOrdinal" Required,
        record: ThreadTurnMetadataRecord = "record" Required,
        source_item_id: Option<String> = "sourceItemId" Optional,
        turn_id: String = "turnId" Required,
    }
}

record! {
    ThreadMetadataGitInfoUpdateParams {
        branch: Option<Option<String>> = "branch" Optional,
        origin_url: Option<Option<String>> = "originUrl" Optional,
        sha: Option<Option<String>> = "sha" Optional,
    }
    new()
}

record! {
    /// The params of `thread/metadata/update`, which is answered with [`ThreadMetadataUpdateResponse`].
    ThreadMetadataUpdateParams {
        daybreak_enabled: Option<bool> = "daybreakEnabled" Optional,
        git_info: Option<ThreadMetadataGitInfoUpdateParams> = "gitInfo" Optional,
        project_id: Option<String> = "projectId" Optional,
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/metadata/update`.
    ThreadMetadataUpdateResponse {
        thread: Thread = "thread" Required,
    }
}

record! {
    /// The params of `thread/name/updated`.
    ThreadNameUpdatedNotification {
        thread_id: String = "threadId" Required,
        thread_name: Option<String> = "threadName" Optional,
    }
}

tagged! {
    ThreadPredictionResult by "type" {
        Completed(CompletedThreadPredictionResult) = "completed",
        Failed(FailedThreadPredictionResult) = "failed",
    }
}

record! {
    /// The params of `thread/prediction/updated`.
    ThreadPredictionUpdatedNotification {
        result: ThreadPredictionResult = "result" Required,
        source_turn_id: String = "sourceTurnId" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/project/updated`.
    ThreadProjectUpdatedNotification {
        project_id: Option<String> = "projectId" Defaulted,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/queue/changed`.
    ThreadQueueChangedNotification {
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/read`, which is answered with [`ThreadReadResponse`].
    ThreadReadParams {
        include_turns: Option<bool> = "includeTurns" Optional,
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/read`.
    ThreadReadResponse {
        read_state: Option<ThreadReadState> = "readState" Optional,
        thread: Thread = "thread" Required,
    }
}

record! {
    ThreadReadState {
        first_unread: Option<ThreadUnreadPosition> = "firstUnread" Optional,
        revision: String = "revision" Required,
    }
}

record! {
    /// The params of `thread/readState/changed`.
    ThreadReadStateChangedNotification {
        read_state: ThreadReadState = "readState" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    ThreadRealtimeAudioChunk {
        data: String = "data" Required,
        item_id: Option<String> = "itemId" Optional,
        num_channels: i64 = "numChannels" Required,
        sample_rate: i64 = "sampleRate" Required,
        samples_per_channel: Option<i64> = "samplesPerChannel" Optional,
    }
}

tagged! {
    ThreadRealtimeBemItemPresentation by "type" {
        WholeItem(WholeItemThreadRealtimeBemItemPresentation) = "wholeItem",
        InlineMarkdown(InlineMarkdownThreadRealtimeBemItemPresentation) = "inlineMarkdown",
        InlineVisualization(InlineVisualizationThreadRealtimeBemItemPresentation) = "inlineVisualization",
    }
}

record! {
    /// The params of `thread/realtime/closed`.
    ThreadRealtimeClosedNotification {
        reason: Option<String> = "reason" Optional,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/realtime/error`.
    ThreadRealtimeErrorNotification {
        message: String = "message" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    ThreadRealtimeFrameChannels {
        voice_transcript: ThreadRealtimeVoiceTranscript = "voice_transcript" Required,
    }
}

names! {
    ThreadRealtimeHandoffMode {
        Start = "start",
        Steer = "steer",
    }
}

tagged! {
    ThreadRealtimeItem by "type" {
        RealtimeSessionStarted(RealtimeSessionStartedThreadRealtimeItem) = "realtimeSessionStarted",
        Frame(FrameThreadRealtimeItem) = "frame",
        TranscriptSegment(TranscriptSegmentThreadRealtimeItem) = "transcriptSegment",
        BemItemPromoted(BemItemPromotedThreadRealtimeItem) = "bemItemPromoted",
        RealtimeSessionClosed(RealtimeSessionClosedThreadRealtimeItem) = "realtimeSessionClosed",
        TurnInputAccepted(TurnInputAcceptedThreadRealtimeItem) = "turnInputAccepted",
        SessionInputSaved(SessionInputSavedThreadRealtimeItem) = "sessionInputSaved",
    }
}

record! {
    /// The params of `thread/realtime/itemAdded`.
    ThreadRealtimeItemAddedNotification {
        item: Value = "item" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/realtime/item/completed`.
    ThreadRealtimeItemCompletedNotification {
        item: ThreadRealtimeItem = "item" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/realtime/item/started`.
    ThreadRealtimeItemStartedNotification {
        item: ThreadRealtimeItem = "item" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/realtime/item/transcript/delta`.
    ThreadRealtimeItemTranscriptDeltaNotification {
        delta: String = "delta" Required,
        item_id: String = "itemId" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/realtime/outputAudio/delta`.
    ThreadRealtimeOutputAudioDeltaNotification {
        audio: ThreadRealtimeAudioChunk = "audio" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/realtime/sdp`.
    ThreadRealtimeSdpNotification {
        sdp: String = "sdp" Required,
        thread_id: String = "threadId" Required,
    }
}

names! {
    ThreadRealtimeSessionInputReason {
        Chunk = "chunk",
        SessionEnd = "sessionEnd",
    }
}

names! {
    ThreadRealtimeSessionOutcome {
        Ended = "ended",
        Failed = "failed",
    }
}

record! {
    /// The params of `thread/realtime/started`.
    ThreadRealtimeStartedNotification {
        realtime_session_id: Option<String> = "realtimeSessionId" Optional,
        thread_id: String = "threadId" Required,
        version: RealtimeConversationVersion = "version" Required,
    }
}

record! {
    /// The params of `thread/realtime/transcript/delta`.
    ThreadRealtimeTranscriptDeltaNotification {
        delta: String = "delta" Required,
        role: String = "role" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/realtime/transcript/done`.
    ThreadRealtimeTranscriptDoneNotification {
        role: String = "role" Required,
        text: String = "text" Required,
        thread_id: String = "threadId" Required,
    }
}

names! {
    ThreadRealtimeTranscriptRole {
        User = "user",
        Assistant = "assistant",
    }
}

record! {
    ThreadRealtimeVoiceTranscript {
        role: ThreadRealtimeTranscriptRole = "role" Required,
        text: String = "text" Required,
    }
}

record! {
    ThreadResumeInitialTurnsPageParams {
        items_view: Option<TurnItemsView> = "itemsView" Optional,
        limit: Option<i64> = "limit" Optional,
        sort_direction: Option<SortDirection> = "sortDirection" Optional,
    }
    new()
}

record! {
    /// The params of `thread/resume`, which is answered with [`ThreadResumeResponse`].
    ThreadResumeParams {
        approval_policy: Option<AskForApproval> = "approvalPolicy" Optional,
        approvals_reviewer: Option<ApprovalsReviewer> = "approvalsReviewer" Optional,
        base_instructions: Option<String> = "baseInstructions" Optional,
        config: Option<BTreeMap<String, Value>> = "config" Optional,
        cwd: Option<String> = "cwd" Optional,
        developer_instructions: Option<String> = "developerInstructions" Optional,
        exclude_turns: Option<bool> = "excludeTurns" Optional,
        history: Option<Vec<Value>> = "history" Optional,
        initial_turns_page: Option<ThreadResumeInitialTurnsPageParams> = "initialTurnsPage" Optional,
        model: Option<String> = "model" Optional,
        model_provider: Option<String> = "modelProvider" Optional,
        path: Option<String> = "path" Optional,
        permissions: Option<String> = "permissions" Optional,
        personality: Option<Personality> = "personality" Optional,
        runtime_workspace_roots: Option<Vec<PathBuf>> = "runtimeWorkspaceRoots" Optional,
        sandbox: Option<SandboxMode> = "sandbox" Optional,
        service_tier: Option<Option<String>> = "serviceTier" Optional,
        thread_id: String = "threadId" Required,
        use_search_mcp: Option<bool> = "useSearchMcp" Optional,
    }
    secrets("config")
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/resume`.
    ThreadResumeResponse {
        active_permission_profile: Option<ActivePermissionProfile> = "activePermissionProfile" Optional,
        approval_policy: AskForApproval = "approvalPolicy" Required,
        approvals_reviewer: ApprovalsReviewer = "approvalsReviewer" Required,
        collaboration_mode: Option<CollaborationMode> = "collaborationMode" Optional,
        cwd: PathBuf = "cwd" Required,
        disabled_plugin_ids: Option<Vec<String>> = "disabledPluginIds" Optional,
        initial_turns_page: Option<TurnsPage> = "initialTurnsPage" Optional,
        instruction_sources: Option<Vec<PathBuf>> = "instructionSources" Optional,
        items_backwards_cursor: Option<String> = "itemsBackwardsCursor" Optional,
        model: String = "model" Required,
        model_provider: String = "modelProvider" Required,
        multi_agent_mode: Option<MultiAgentMode> = "multiAgentMode" Optional,
        reasoning_effort: Option<String> = "reasoningEffort" Optional,
        runtime_workspace_roots: Option<Vec<PathBuf>> = "runtimeWorkspaceRoots" Optional,
        sandbox: SandboxPolicy = "sandbox" Required,
        service_tier: Option<String> = "serviceTier" Optional,
        thread: Thread = "thread" Required,
        turns_backwards_cursor: Option<String> = "turnsBackwardsCursor" Optional,
    }
}

record! {
    /// The params of `thread/revert`, which is answered with [`ThreadRevertResponse`].
    ThreadRevertParams {
        before_turn_id: String = "beforeTurnId" Required,
        thread_id: String = "threadId" Required,
    }
    new(before_turn_id: impl Into<String>, thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/revert`.
    ThreadRevertResponse {
        items_backwards_cursor: Option<String> = "itemsBackwardsCursor" Optional,
        thread: Thread = "thread" Required,
        turns_backwards_cursor: Option<String> = "turnsBackwardsCursor" Optional,
    }
}

record! {
    /// The params of `thread/reverted`.
    ThreadRevertedNotification {
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `thread/sample/textDelta`.
    ThreadSampleTextDeltaNotification {
        delta: String = "delta" Required,
        request_id: RequestId = "requestId" Required,
    }
}

record! {
    /// The params of `thread/search/partial`.
    ThreadSearchPartialNotification {
        data: Vec<ThreadSearchResult> = "data" Required,
        request_id: RequestId = "requestId" Required,
    }
}

record! {
    ThreadSearchResult {
        snippet: String = "snippet" Required,
        thread: Thread = "thread" Required,
    }
}

record! {
    ThreadSection {
        appearance: Option<ThreadSectionAppearance> = "appearance" Optional,
        id: String = "id" Required,
        name: String = "name" Required,
    }
}

record! {
    ThreadSectionAppearance {
        color: Option<String> = "color" Optional,
        icon: Option<String> = "icon" Optional,
    }
    new()
}

record! {
    /// The params of `thread/section/changed`.
    ThreadSectionChangedNotification {
        section_id: Option<String> = "sectionId" Defaulted,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `threadSection/create`, which is answered with [`ThreadSectionCreateResponse`].
    ThreadSectionCreateParams {
        appearance: Option<ThreadSectionAppearance> = "appearance" Optional,
        name: String = "name" Required,
    }
    new(name: impl Into<String>)
}

record! {
    /// The reply to `threadSection/create`.
    ThreadSectionCreateResponse {
        section: ThreadSection = "section" Required,
    }
}

record! {
    /// The params of `threadSection/delete`, which is answered with [`ThreadSectionDeleteResponse`].
    ThreadSectionDeleteParams {
        section_id: String = "sectionId" Required,
    }
    new(section_id: impl Into<String>)
}

record! {
    /// The reply to `threadSection/delete`.
    ThreadSectionDeleteResponse {}
}

record! {
    /// The params of `threadSection/list`, which is answered with [`ThreadSectionListResponse`].
    ThreadSectionListParams {
        cursor: Option<String> = "cursor" Optional,
        limit: Option<i64> = "limit" Optional,
    }
    new()
}

record! {
    /// The reply to `threadSection/list`.
    ThreadSectionListResponse {
        data: Vec<ThreadSection> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    /// The params of `thread/section/move`, which is answered with [`ThreadSectionMoveResponse`].
    ThreadSectionMoveParams {
        before_thread_id: Option<String> = "beforeThreadId" Optional,
        section_id: Option<String> = "sectionId" Defaulted,
        thread_id: String = "threadId" Required,
    }
    new(section_id: Option<String>, thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/section/move`.
    ThreadSectionMoveResponse {}
}

record! {
    /// The params of `threadSection/update`, which is answered with [`ThreadSectionUpdateResponse`].
    ThreadSectionUpdateParams {
        appearance: Option<Option<ThreadSectionAppearance>> = "appearance" Optional,
        name: String = "name" Required,
        section_id: String = "sectionId" Required,
    }
    new(name: impl Into<String>, section_id: impl Into<String>)
}

record! {
    /// The reply to `threadSection/update`.
    ThreadSectionUpdateResponse {
        section: ThreadSection = "section" Required,
    }
}

record! {
    /// The params of `thread/name/set`, which is answered with [`ThreadSetNameResponse`].
    ThreadSetNameParams {
        name: String = "name" Required,
        thread_id: String = "threadId" Required,
    }
    new(name: impl Into<String>, thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/name/set`.
    ThreadSetNameResponse {}
}

record! {
    ThreadSettings {
        active_permission_profile: Option<ActivePermissionProfile> = "activePermissionProfile" Optional,
        approval_policy: AskForApproval = "approvalPolicy" Required,
        approvals_reviewer: ApprovalsReviewer = "approvalsReviewer" Required,
        collaboration_mode: CollaborationMode = "collaborationMode" Required,
        cwd: PathBuf = "cwd" Required,
        disabled_plugin_ids: Option<Vec<String>> = "disabledPluginIds" Optional,
        effort: Option<String> = "effort" Optional,
        environments: Option<Vec<ThreadEnvironment>> = "environments" Optional,
        model: String = "model" Required,
        model_provider: String = "modelProvider" Required,
        multi_agent_mode: Option<MultiAgentMode> = "multiAgentMode" Optional,
        personality: Option<Personality> = "personality" Optional,
        sandbox_policy: SandboxPolicy = "sandboxPolicy" Required,
        service_tier: Option<String> = "serviceTier" Optional,
        summary: Option<ReasoningSummary> = "summary" Optional,
    }
}

record! {
    /// The params of the experimental `thread/settings/update`, which is answered with [`ThreadSettingsUpdateResponse`].
    ThreadSettingsUpdateParams {
        approval_policy: Option<AskForApproval> = "approvalPolicy" Optional,
        approvals_reviewer: Option<ApprovalsReviewer> = "approvalsReviewer" Optional,
        collaboration_mode: Option<CollaborationMode> = "collaborationMode" Optional,
        cwd: Option<String> = "cwd" Optional,
        disabled_plugin_ids: Option<Vec<String>> = "disabledPluginIds" Optional,
        effort: Option<String> = "effort" Optional,
        environments: Option<Vec<TurnEnvironmentParams>> = "environments" Optional,
        model: Option<String> = "model" Optional,
        multi_agent_mode: Option<MultiAgentMode> = "multiAgentMode" Optional,
        permissions: Option<String> = "permissions" Optional,
        personality: Option<Personality> = "personality" Optional,
        sandbox_policy: Option<SandboxPolicy> = "sandboxPolicy" Optional,
        service_tier: Option<Option<String>> = "serviceTier" Optional,
        summary: Option<ReasoningSummary> = "summary" Optional,
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to the experimental `thread/settings/update`.
    ThreadSettingsUpdateResponse {}
}

record! {
    /// The params of `thread/settings/updated`.
    ThreadSettingsUpdatedNotification {
        thread_id: String = "threadId" Required,
        thread_settings: ThreadSettings = "threadSettings" Required,
    }
}

record! {
    /// The params of `thread/shellCommand`, which is answered with [`ThreadShellCommandResponse`].
    ThreadShellCommandParams {
        command: String = "command" Required,
        thread_id: String = "threadId" Required,
        timeout_ms: Option<i64> = "timeoutMs" Optional,
    }
    new(command: impl Into<String>, thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/shellCommand`.
    ThreadShellCommandResponse {}
}

names! {
    ThreadSortKey {
        CreatedAt = "created_at",
        UpdatedAt = "updated_at",
        RecencyAt = "recency_at",
        SectionPosition = "section_position",
    }
}

names! {
    ThreadSourceKind {
        Cli = "cli",
        Vscode = "vscode",
        Exec = "exec",
        AppServer = "appServer",
        SubAgent = "subAgent",
        SubAgentReview = "subAgentReview",
        SubAgentCompact = "subAgentCompact",
        SubAgentThreadSpawn = "subAgentThreadSpawn",
        SubAgentOther = "subAgentOther",
        Unclassified = "unknown",
    }
}

record! {
    ThreadSpawnSubAgentSource {
        agent_nickname: Option<String> = "agent_nickname" Optional,
        agent_path: Option<String> = "agent_path" Optional,
        agent_role: Option<String> = "agent_role" Optional,
        depth: i64 = "depth" Required,
        parent_thread_id: String = "parent_thread_id" Required,
    }
}

record! {
    /// The params of `thread/start`, which is answered with [`ThreadStartResponse`].
    ThreadStartParams {
        allow_provider_model_fallback: Option<bool> = "allowProviderModelFallback" Optional,
        approval_policy: Option<AskForApproval> = "approvalPolicy" Optional,
        approvals_reviewer: Option<ApprovalsReviewer> = "approvalsReviewer" Optional,
        base_instructions: Option<String> = "baseInstructions" Optional,
        config: Option<BTreeMap<String, Value>> = "config" Optional,
        cwd: Option<String> = "cwd" Optional,
        daybreak_enabled: Option<bool> = "daybreakEnabled" Optional,
        daybreak_program_propagation_enrolled: Option<bool> = "daybreakProgramPropagationEnrolled" Optional,
        developer_instructions: Option<String> = "developerInstructions" Optional,
        dynamic_tools: Option<Vec<DynamicToolSpec>> = "dynamicTools" Optional,
        environments: Option<Vec<TurnEnvironmentParams>> = "environments" Optional,
        ephemeral: Option<bool> = "ephemeral" Optional,
        experimental_raw_events: Option<bool> = "experimentalRawEvents" Optional,
        history_mode: Option<ThreadHistoryMode> = "historyMode" Optional,
        mock_experimental_field: Option<String> = "mockExperimentalField" Optional,
        model: Option<String> = "model" Optional,
        model_provider: Option<String> = "modelProvider" Optional,
        multi_agent_mode: Option<MultiAgentMode> = "multiAgentMode" Optional,
        permissions: Option<String> = "permissions" Optional,
        personality: Option<Personality> = "personality" Optional,
        project_id: Option<String> = "projectId" Optional,
        runtime_workspace_roots: Option<Vec<PathBuf>> = "runtimeWorkspaceRoots" Optional,
        sandbox: Option<SandboxMode> = "sandbox" Optional,
        selected_capability_roots: Option<Vec<SelectedCapabilityRoot>> = "selectedCapabilityRoots" Optional,
        service_name: Option<String> = "serviceName" Optional,
        service_tier: Option<Option<String>> = "serviceTier" Optional,
        session_start_source: Option<ThreadStartSource> = "sessionStartSource" Optional,
        thread_source: Option<String> = "threadSource" Optional,
        use_search_mcp: Option<bool> = "useSearchMcp" Optional,
    }
    secrets("config")
    new()
}

record! {
    /// The reply to `thread/start`.
    ThreadStartResponse {
        active_permission_profile: Option<ActivePermissionProfile> = "activePermissionProfile" Optional,
        approval_policy: AskForApproval = "approvalPolicy" Required,
        approvals_reviewer: ApprovalsReviewer = "approvalsReviewer" Required,
        cwd: PathBuf = "cwd" Required,
        disabled_plugin_ids: Option<Vec<String>> = "disabledPluginIds" Optional,
        instruction_sources: Option<Vec<PathBuf>> = "instructionSources" Optional,
        model: String = "model" Required,
        model_provider: String = "modelProvider" Required,
        multi_agent_mode: Option<MultiAgentMode> = "multiAgentMode" Optional,
        reasoning_effort: Option<String> = "reasoningEffort" Optional,
        runtime_workspace_roots: Option<Vec<PathBuf>> = "runtimeWorkspaceRoots" Optional,
        sandbox: SandboxPolicy = "sandbox" Required,
        service_tier: Option<String> = "serviceTier" Optional,
        thread: Thread = "thread" Required,
    }
}

names! {
    ThreadStartSource {
        Startup = "startup",
        Clear = "clear",
    }
}

record! {
    ThreadStartThreadUnreadPosition {}
}

record! {
    /// The params of `thread/started`.
    ThreadStartedNotification {
        thread: Thread = "thread" Required,
    }
}

tagged! {
    ThreadStatus by "type" {
        NotLoaded(NotLoadedThreadStatus) = "notLoaded",
        Idle(IdleThreadStatus) = "idle",
        SystemError(SystemErrorThreadStatus) = "systemError",
        Active(ActiveThreadStatus) = "active",
    }
}

record! {
    /// The params of `thread/status/changed`.
    ThreadStatusChangedNotification {
        status: ThreadStatus = "status" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    ThreadTokenUsage {
        last: TokenUsageBreakdown = "last" Required,
        model_context_window: Option<i64> = "modelContextWindow" Optional,
        total: TokenUsageBreakdown = "total" Required,
    }
}

record! {
    /// The params of `thread/tokenUsage/updated`.
    ThreadTokenUsageUpdatedNotification {
        thread_id: String = "threadId" Required,
        token_usage: ThreadTokenUsage = "tokenUsage" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    ThreadTurnMetadataPage {
        data: Vec<ThreadMetadataEntry> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

tagged! {
    ThreadTurnMetadataRecord by "type" {
        Steer(SteerThreadTurnMetadataRecord) = "steer",
        SteerInlineImage(SteerInlineImageThreadTurnMetadataRecord) = "steerInlineImage",
        Attachment(AttachmentThreadTurnMetadataRecord) = "attachment",
        WebSearch(WebSearchThreadTurnMetadataRecord) = "webSearch",
    }
}

record! {
    ThreadTurnSearchLink {
        title: Option<String> = "title" Optional,
        url: String = "url" Required,
    }
}

record! {
    /// The params of `thread/turns/list`, which is answered with [`ThreadTurnsListResponse`].
    ThreadTurnsListParams {
        cursor: Option<String> = "cursor" Optional,
        items_view: Option<TurnItemsView> = "itemsView" Optional,
        limit: Option<i64> = "limit" Optional,
        sort_direction: Option<SortDirection> = "sortDirection" Optional,
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/turns/list`.
    ThreadTurnsListResponse {
        backwards_cursor: Option<String> = "backwardsCursor" Optional,
        data: Vec<ThreadTurnsListTurn> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    ThreadTurnsListTurn {
        client_turn_id: Option<String> = "clientTurnId" Optional,
        completed_at: Option<i64> = "completedAt" Optional,
        duration_ms: Option<i64> = "durationMs" Optional,
        error: Option<TurnError> = "error" Optional,
        id: String = "id" Required,
        items: Vec<ThreadItem> = "items" Defaulted,
        items_view: Option<TurnItemsView> = "itemsView" Optional,
        metadata: Option<ThreadTurnMetadataPage> = "metadata" Optional,
        root_turn_id: Option<String> = "rootTurnId" Optional,
        started_at: Option<i64> = "startedAt" Optional,
        status: TurnStatus = "status" Required,
    }
}

record! {
    /// The params of `thread/unarchive`, which is answered with [`ThreadUnarchiveResponse`].
    ThreadUnarchiveParams {
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/unarchive`.
    ThreadUnarchiveResponse {
        thread: Thread = "thread" Required,
    }
}

record! {
    /// The params of `thread/unarchived`.
    ThreadUnarchivedNotification {
        thread_id: String = "threadId" Required,
    }
}

tagged! {
    ThreadUnreadPosition by "type" {
        ThreadStart(ThreadStartThreadUnreadPosition) = "threadStart",
        Turn(TurnThreadUnreadPosition) = "turn",
    }
}

record! {
    /// The params of `thread/unsubscribe`, which is answered with [`ThreadUnsubscribeResponse`].
    ThreadUnsubscribeParams {
        thread_id: String = "threadId" Required,
    }
    new(thread_id: impl Into<String>)
}

record! {
    /// The reply to `thread/unsubscribe`.
    ThreadUnsubscribeResponse {
        status: ThreadUnsubscribeStatus = "status" Required,
    }
}

names! {
    ThreadUnsubscribeStatus {
        NotLoaded = "notLoaded",
        NotSubscribed = "notSubscribed",
        Unsubscribed = "unsubscribed",
    }
}

record! {
    TokenUsageBreakdown {
        cache_write_input_tokens: Option<i64> = "cacheWriteInputTokens" Optional,
        cached_input_tokens: i64 = "cachedInputTokens" Required,
        input_tokens: i64 = "inputTokens" Required,
        output_tokens: i64 = "outputTokens" Required,
        reasoning_output_tokens: i64 = "reasoningOutputTokens" Required,
        total_tokens: i64 = "totalTokens" Required,
    }
}

record! {
    TranscriptSegmentThreadRealtimeItem {
        id: String = "id" Required,
        observed_at_ms: Option<i64> = "observedAtMs" Optional,
        realtime_session_id: String = "realtimeSessionId" Required,
        role: ThreadRealtimeTranscriptRole = "role" Required,
        text: String = "text" Required,
    }
}

record! {
    TurnInputAcceptedThreadRealtimeItem {
        handoff_id: String = "handoff_id" Required,
        id: String = "id" Required,
        input: String = "input" Required,
        input_item_id: String = "input_item_id" Required,
        mode: ThreadRealtimeHandoffMode = "mode" Required,
        observed_at_ms: Option<i64> = "observedAtMs" Optional,
        realtime_session_id: String = "realtimeSessionId" Required,
        source_event_ids: Vec<String> = "source_event_ids" Required,
        turn_id: String = "turn_id" Required,
    }
}

record! {
    TurnThreadUnreadPosition {
        turn_id: String = "turnId" Required,
    }
}

record! {
    TurnsPage {
        backwards_cursor: Option<String> = "backwardsCursor" Optional,
        data: Vec<Turn> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    WebSearchThreadTurnMetadataRecord {
        links: Vec<ThreadTurnSearchLink> = "links" Defaulted,
        queries: Vec<String> = "queries" Defaulted,
        query: Option<String> = "query" Optional,
        viewed_url: Option<String> = "viewedUrl" Optional,
    }
}

record! {
    WholeItemThreadRealtimeBemItemPresentation {}
}
