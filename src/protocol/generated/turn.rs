// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "review/start": ReviewStartParams => ReviewStartResponse,
    "turn/interrupt": TurnInterruptParams => TurnInterruptResponse,
    "turn/start": TurnStartParams => TurnStartResponse,
    "turn/steer": TurnSteerParams => TurnSteerResponse,
}

record! {
    ActiveTurnNotSteerableCodexErrorInfo {
        turn_kind: NonSteerableTurnKind = "turnKind" Required,
    }
}

record! {
    AdditionalContextEntry {
        kind: AdditionalContextKind = "kind" Required,
        name: Option<String> = "name" Optional,
        value: String = "value" Required,
    }
    new(kind: AdditionalContextKind, value: impl Into<String>)
}

names! {
    AdditionalContextKind {
        Untrusted = "untrusted",
        Application = "application",
    }
}

names! {
    ApprovalsReviewer {
        User = "user",
        AutoReview = "auto_review",
        GuardianSubagent = "guardian_subagent",
    }
}

keyed! {
    AskForApproval {
        Untrusted = "untrusted",
        OnRequest = "on-request",
        Never = "never",
    } {
        Granular(GranularAskForApproval) = "granular",
    }
}

record! {
    BaseBranchReviewTarget {
        branch: String = "branch" Required,
    }
    new(branch: impl Into<String>)
}

keyed! {
    CodexErrorInfo {
        ContextWindowExceeded = "contextWindowExceeded",
        SessionBudgetExceeded = "sessionBudgetExceeded",
        UsageLimitExceeded = "usageLimitExceeded",
        ApiKeySpendLimitExceeded = "apiKeySpendLimitExceeded",
        ProjectSpendLimitExceeded = "projectSpendLimitExceeded",
        OrganizationSpendLimitExceeded = "organizationSpendLimitExceeded",
        RateLimitExceeded = "rateLimitExceeded",
        FlexUnavailable = "flexUnavailable",
        ServerOverloaded = "serverOverloaded",
        ModelNotFound = "modelNotFound",
        PolicyCapacityUnavailable = "policyCapacityUnavailable",
        CyberPolicy = "cyberPolicy",
        BioPolicy = "bioPolicy",
        MisalignmentPolicyViolation = "misalignmentPolicyViolation",
        TooManyDenials = "tooManyDenials",
        InternalServerError = "internalServerError",
        Unauthorized = "unauthorized",
        BadRequest = "badRequest",
        ThreadRollbackFailed = "threadRollbackFailed",
        SandboxError = "sandboxError",
        Other = "other",
        InferenceHookDenied = "inferenceHookDenied",
    } {
        HttpConnectionFailed(HttpConnectionFailedCodexErrorInfo) = "httpConnectionFailed",
        ResponseStreamConnectionFailed(ResponseStreamConnectionFailedCodexErrorInfo) = "responseStreamConnectionFailed",
        ResponseStreamDisconnected(ResponseStreamDisconnectedCodexErrorInfo) = "responseStreamDisconnected",
        ResponseTooManyFailedAttempts(ResponseTooManyFailedAttemptsCodexErrorInfo) = "responseTooManyFailedAttempts",
        ActiveTurnNotSteerable(ActiveTurnNotSteerableCodexErrorInfo) = "activeTurnNotSteerable",
    }
}

record! {
    CollaborationMode {
        mode: ModeKind = "mode" Required,
        settings: Settings = "settings" Required,
    }
    new(mode: ModeKind, settings: Settings)
}

record! {
    CommitReviewTarget {
        sha: String = "sha" Required,
        title: Option<String> = "title" Optional,
    }
    new(sha: impl Into<String>)
}

record! {
    CustomReviewTarget {
        instructions: String = "instructions" Required,
    }
    new(instructions: impl Into<String>)
}

names! {
    CyberAccessProgram {
        Standard = "standard",
        DaybreakBlue = "daybreakBlue",
        DaybreakRed = "daybreakRed",
    }
}

record! {
    DangerFullAccessSandboxPolicy {}
    new()
}

record! {
    ExternalSandboxSandboxPolicy {
        network_access: Option<NetworkAccess> = "networkAccess" Optional,
    }
    new()
}

record! {
    GranularAskForApproval {
        mcp_elicitations: bool = "mcp_elicitations" Required,
        request_permissions: Option<bool> = "request_permissions" Optional,
        rules: bool = "rules" Required,
        sandbox_approval: bool = "sandbox_approval" Required,
        skill_approval: Option<bool> = "skill_approval" Optional,
    }
    new(mcp_elicitations: bool, rules: bool, sandbox_approval: bool)
}

record! {
    HttpConnectionFailedCodexErrorInfo {
        http_status_code: Option<i64> = "httpStatusCode" Optional,
    }
}

record! {
    MisalignmentErrorDetails {
        detailed_explanation: Option<String> = "detailedExplanation" Optional,
        error_type: Option<String> = "errorType" Optional,
        review_target: Option<String> = "reviewTarget" Optional,
        steer: Option<MisalignmentSteer> = "steer" Optional,
    }
}

record! {
    MisalignmentSteer {
        message: String = "message" Required,
    }
}

names! {
    ModeKind {
        Plan = "plan",
        Default = "default",
    }
}

keyed! {
    MultiAgentMode {
        ExplicitRequestOnly = "explicitRequestOnly",
        Proactive = "proactive",
    } {
        Custom(String) = "custom",
    }
}

names! {
    NetworkAccess {
        Restricted = "restricted",
        Enabled = "enabled",
    }
}

names! {
    NonSteerableTurnKind {
        Review = "review",
        Compact = "compact",
    }
}

names! {
    Personality {
        None = "none",
        Friendly = "friendly",
        Pragmatic = "pragmatic",
    }
}

record! {
    ReadOnlySandboxPolicy {
        network_access: Option<bool> = "networkAccess" Optional,
    }
    new()
}

names! {
    ReasoningSummary {
        Auto = "auto",
        Concise = "concise",
        Detailed = "detailed",
        None = "none",
    }
}

record! {
    ResponseStreamConnectionFailedCodexErrorInfo {
        http_status_code: Option<i64> = "httpStatusCode" Optional,
    }
}

record! {
    ResponseStreamDisconnectedCodexErrorInfo {
        http_status_code: Option<i64> = "httpStatusCode" Optional,
    }
}

record! {
    ResponseTooManyFailedAttemptsCodexErrorInfo {
        http_status_code: Option<i64> = "httpStatusCode" Optional,
    }
}

names! {
    ReviewDelivery {
        Inline = "inline",
    }
}

record! {
    /// The params of `review/start`, which is answered with [`ReviewStartResponse`].
    ReviewStartParams {
        delivery: Option<ReviewDelivery> = "delivery" Optional,
        target: ReviewTarget = "target" Required,
        thread_id: String = "threadId" Required,
    }
    new(target: ReviewTarget, thread_id: impl Into<String>)
}

record! {
    /// The reply to `review/start`.
    ReviewStartResponse {
        review_thread_id: String = "reviewThreadId" Required,
        turn: Turn = "turn" Required,
    }
}

tagged! {
    ReviewTarget by "type" {
        UncommittedChanges(UncommittedChangesReviewTarget) = "uncommittedChanges",
        BaseBranch(BaseBranchReviewTarget) = "baseBranch",
        Commit(CommitReviewTarget) = "commit",
        Custom(CustomReviewTarget) = "custom",
    }
}

tagged! {
    SandboxPolicy by "type" {
        DangerFullAccess(DangerFullAccessSandboxPolicy) = "dangerFullAccess",
        ReadOnly(ReadOnlySandboxPolicy) = "readOnly",
        ExternalSandbox(ExternalSandboxSandboxPolicy) = "externalSandbox",
        WorkspaceWrite(WorkspaceWriteSandboxPolicy) = "workspaceWrite",
    }
}

record! {
    Settings {
        developer_instructions: Option<String> = "developer_instructions" Optional,
        model: String = "model" Required,
        reasoning_effort: Option<String> = "reasoning_effort" Optional,
    }
    new(model: impl Into<String>)
}

record! {
    Turn {
        client_turn_id: Option<String> = "clientTurnId" Optional,
        completed_at: Option<i64> = "completedAt" Optional,
        duration_ms: Option<i64> = "durationMs" Optional,
        error: Option<TurnError> = "error" Optional,
        id: String = "id" Required,
        items: Vec<ThreadItem> = "items" Defaulted,
        items_view: Option<TurnItemsView> = "itemsView" Optional,
        root_turn_id: Option<String> = "rootTurnId" Optional,
        started_at: Option<i64> = "startedAt" Optional,
        status: TurnStatus = "status" Required,
    }
}

record! {
    /// The params of `turn/completed`.
    TurnCompletedNotification {
        thread_id: String = "threadId" Required,
        turn: Turn = "turn" Required,
    }
}

record! {
    /// The params of `turn/diff/updated`.
    TurnDiffUpdatedNotification {
        diff: String = "diff" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    TurnEnvironmentParams {
        cwd: PathBuf = "cwd" Required,
        environment_id: String = "environmentId" Required,
        runtime_workspace_roots: Option<Vec<PathBuf>> = "runtimeWorkspaceRoots" Optional,
    }
    new(cwd: impl Into<PathBuf>, environment_id: impl Into<String>)
}

record! {
    TurnError {
        additional_details: Option<String> = "additionalDetails" Optional,
        codex_error_info: Option<CodexErrorInfo> = "codexErrorInfo" Optional,
        message: String = "message" Required,
        misalignment: Option<MisalignmentErrorDetails> = "misalignment" Optional,
    }
}

record! {
    /// The params of `turn/interrupt`, which is answered with [`TurnInterruptResponse`].
    TurnInterruptParams {
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
    new(thread_id: impl Into<String>, turn_id: impl Into<String>)
}

record! {
    /// The reply to `turn/interrupt`.
    TurnInterruptResponse {}
}

names! {
    TurnItemsView {
        NotLoaded = "notLoaded",
        Summary = "summary",
        Full = "full",
    }
}

record! {
    /// The params of `turn/moderationMetadata`.
    TurnModerationMetadataNotification {
        metadata: Value = "metadata" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    TurnPlanStep {
        status: TurnPlanStepStatus = "status" Required,
        step: String = "step" Required,
    }
}

names! {
    TurnPlanStepStatus {
        Pending = "pending",
        InProgress = "inProgress",
        Completed = "completed",
    }
}

record! {
    /// The params of `turn/plan/updated`.
    TurnPlanUpdatedNotification {
        explanation: Option<String> = "explanation" Optional,
        plan: Vec<TurnPlanStep> = "plan" Defaulted,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The params of `turn/start`, which is answered with [`TurnStartResponse`].
    TurnStartParams {
        additional_context: Option<BTreeMap<String, AdditionalContextEntry>> = "additionalContext" Optional,
        approval_policy: Option<AskForApproval> = "approvalPolicy" Optional,
        approvals_reviewer: Option<ApprovalsReviewer> = "approvalsReviewer" Optional,
        client_user_message_id: Option<String> = "clientUserMessageId" Optional,
        collaboration_mode: Option<CollaborationMode> = "collaborationMode" Optional,
        cwd: Option<String> = "cwd" Optional,
        cyber_access_program: Option<CyberAccessProgram> = "cyberAccessProgram" Optional,
        disabled_plugin_ids: Option<Vec<String>> = "disabledPluginIds" Optional,
        effort: Option<String> = "effort" Optional,
        environments: Option<Vec<TurnEnvironmentParams>> = "environments" Optional,
        input: Vec<UserInput> = "input" Defaulted,
        model: Option<String> = "model" Optional,
        multi_agent_mode: Option<MultiAgentMode> = "multiAgentMode" Optional,
        output_schema: Option<Value> = "outputSchema" Optional,
        parent_turn_id: Option<String> = "parentTurnId" Optional,
        permissions: Option<String> = "permissions" Optional,
        personality: Option<Personality> = "personality" Optional,
        responsesapi_client_metadata: Option<BTreeMap<String, String>> = "responsesapiClientMetadata" Optional,
        responsesapi_client_metadata_patch: Option<BTreeMap<String, String>> = "responsesapiClientMetadataPatch" Optional,
        root_turn_id: Option<String> = "rootTurnId" Optional,
        runtime_workspace_roots: Option<Vec<PathBuf>> = "runtimeWorkspaceRoots" Optional,
        sandbox_policy: Option<SandboxPolicy> = "sandboxPolicy" Optional,
        service_tier: Option<Option<String>> = "serviceTier" Optional,
        service_tier_for_turn: Option<String> = "serviceTierForTurn" Optional,
        summary: Option<ReasoningSummary> = "summary" Optional,
        thread_id: String = "threadId" Required,
        tool_output: Option<TurnToolOutput> = "toolOutput" Optional,
        turn_trigger: Option<String> = "turnTrigger" Optional,
    }
    new(input: Vec<UserInput>, thread_id: impl Into<String>)
}

record! {
    /// The reply to `turn/start`.
    TurnStartResponse {
        turn: Turn = "turn" Required,
    }
}

record! {
    /// The params of `turn/started`.
    TurnStartedNotification {
        thread_id: String = "threadId" Required,
        turn: Turn = "turn" Required,
    }
}

names! {
    TurnStatus {
        Completed = "completed",
        Interrupted = "interrupted",
        Failed = "failed",
        InProgress = "inProgress",
    }
}

record! {
    /// The params of `turn/steer`, which is answered with [`TurnSteerResponse`].
    TurnSteerParams {
        additional_context: Option<BTreeMap<String, AdditionalContextEntry>> = "additionalContext" Optional,
        client_user_message_id: Option<String> = "clientUserMessageId" Optional,
        expected_turn_id: String = "expectedTurnId" Required,
        input: Vec<UserInput> = "input" Defaulted,
        responsesapi_client_metadata: Option<BTreeMap<String, String>> = "responsesapiClientMetadata" Optional,
        responsesapi_client_metadata_patch: Option<BTreeMap<String, String>> = "responsesapiClientMetadataPatch" Optional,
        thread_id: String = "threadId" Required,
    }
    new(expected_turn_id: impl Into<String>, input: Vec<UserInput>, thread_id: impl Into<String>)
}

record! {
    /// The reply to `turn/steer`.
    TurnSteerResponse {
        turn_id: String = "turnId" Required,
    }
}

record! {
    TurnToolOutput {
        name: String = "name" Required,
        namespace: Option<String> = "namespace" Optional,
        output: FunctionCallOutputBody = "output" Required,
        retain: Option<bool> = "retain" Optional,
    }
    new(name: impl Into<String>, output: FunctionCallOutputBody)
}

record! {
    UncommittedChangesReviewTarget {}
    new()
}

record! {
    WorkspaceWriteSandboxPolicy {
        exclude_slash_tmp: Option<bool> = "excludeSlashTmp" Optional,
        exclude_tmpdir_env_var: Option<bool> = "excludeTmpdirEnvVar" Optional,
        network_access: Option<bool> = "networkAccess" Optional,
        writable_roots: Option<Vec<PathBuf>> = "writableRoots" Optional,
    }
    new()
}
