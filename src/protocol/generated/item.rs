// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

record! {
    AddPatchChangeKind {}
}

record! {
    AdditionalFileSystemPermissions {
        entries: Option<Vec<FileSystemSandboxEntry>> = "entries" Optional,
        glob_scan_max_depth: Option<i64> = "globScanMaxDepth" Optional,
        read: Option<Vec<PathBuf>> = "read" Optional,
        write: Option<Vec<PathBuf>> = "write" Optional,
    }
    new()
}

record! {
    AdditionalNetworkPermissions {
        enabled: Option<bool> = "enabled" Optional,
    }
    new()
}

names! {
    AgentMessageDelivery {
        Async = "async",
    }
}

record! {
    /// The params of `item/agentMessage/delta`.
    AgentMessageDeltaNotification {
        delta: String = "delta" Required,
        item_id: String = "itemId" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

tagged! {
    AgentMessageDisplay by "mode" {
        Show(ShowAgentMessageDisplay) = "show",
        Hide(HideAgentMessageDisplay) = "hide",
        Block(BlockAgentMessageDisplay) = "block",
    }
}

record! {
    AgentMessageModeration {
        display: Option<AgentMessageDisplay> = "display" Optional,
        moderated: bool = "moderated" Defaulted,
        prompt_wellbeing_results: Option<Vec<PromptWellbeingResult>> = "promptWellbeingResults" Optional,
    }
}

record! {
    AgentMessageThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        delivery: Option<AgentMessageDelivery> = "delivery" Optional,
        id: String = "id" Required,
        memory_citation: Option<MemoryCitation> = "memoryCitation" Optional,
        moderation: Option<AgentMessageModeration> = "moderation" Optional,
        phase: Option<MessagePhase> = "phase" Optional,
        questions: Option<Vec<AsyncUserInputQuestion>> = "questions" Optional,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        text: String = "text" Required,
    }
}

tagged! {
    AnswerAnnotation by "kind" {
        WellbeingHelpline(WellbeingHelplineAnswerAnnotation) = "wellbeingHelpline",
    }
}

tagged! {
    AnswerReplacement by "kind" {
        WellbeingPromptHelpline(WellbeingPromptHelplineAnswerReplacement) = "wellbeingPromptHelpline",
    }
}

record! {
    ApplyPatchGuardianApprovalReviewAction {
        cwd: PathBuf = "cwd" Required,
        files: Vec<PathBuf> = "files" Required,
    }
}

record! {
    AsyncUserInputQuestion {
        options: Option<Vec<String>> = "options" Optional,
        title: String = "title" Required,
    }
}

record! {
    AudioUserInput {
        file_id: Option<String> = "fileId" Optional,
        url: Option<String> = "url" Optional,
    }
    new()
}

names! {
    AutoReviewDecisionSource {
        Agent = "agent",
    }
}

record! {
    BlockAgentMessageDisplay {
        reason: BlockReason = "reason" Required,
        version: i64 = "version" Required,
    }
}

tagged! {
    BlockReason by "kind" {
        Protection(ProtectionBlockReason) = "protection",
        Cyber(CyberBlockReason) = "cyber",
    }
}

record! {
    ByteRange {
        end: i64 = "end" Required,
        start: i64 = "start" Required,
    }
    new(end: i64, start: i64)
}

record! {
    CollabAgentState {
        message: Option<String> = "message" Optional,
        status: CollabAgentStatus = "status" Required,
    }
}

names! {
    CollabAgentStatus {
        PendingInit = "pendingInit",
        Running = "running",
        Interrupted = "interrupted",
        Completed = "completed",
        Errored = "errored",
        Shutdown = "shutdown",
        NotFound = "notFound",
    }
}

names! {
    CollabAgentTool {
        SpawnAgent = "spawnAgent",
        SendInput = "sendInput",
        ResumeAgent = "resumeAgent",
        Wait = "wait",
        CloseAgent = "closeAgent",
        SendMessage = "sendMessage",
        FollowupTask = "followupTask",
        InterruptAgent = "interruptAgent",
        ListAgents = "listAgents",
    }
}

names! {
    CollabAgentToolCallStatus {
        InProgress = "inProgress",
        Completed = "completed",
        Failed = "failed",
        Interrupted = "interrupted",
    }
}

record! {
    CollabAgentToolCallThreadItem {
        agents_states: BTreeMap<String, CollabAgentState> = "agentsStates" Defaulted,
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        model: Option<String> = "model" Optional,
        prompt: Option<String> = "prompt" Optional,
        reasoning_effort: Option<String> = "reasoningEffort" Optional,
        receiver_thread_ids: Vec<String> = "receiverThreadIds" Required,
        sender_thread_id: String = "senderThreadId" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        status: CollabAgentToolCallStatus = "status" Required,
        tool: CollabAgentTool = "tool" Required,
    }
}

tagged! {
    CommandAction by "type" {
        Read(ReadCommandAction) = "read",
        ListFiles(ListFilesCommandAction) = "listFiles",
        Search(SearchCommandAction) = "search",
        Unclassified(UnclassifiedCommandAction) = "unknown",
    }
}

record! {
    /// The params of `item/commandExecution/outputDelta`.
    CommandExecutionOutputDeltaNotification {
        delta: String = "delta" Required,
        item_id: String = "itemId" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

names! {
    CommandExecutionSource {
        Agent = "agent",
        UserShell = "userShell",
        UnifiedExecStartup = "unifiedExecStartup",
        UnifiedExecInteraction = "unifiedExecInteraction",
    }
}

names! {
    CommandExecutionStatus {
        InProgress = "inProgress",
        Completed = "completed",
        Failed = "failed",
        Declined = "declined",
    }
}

record! {
    CommandExecutionThreadItem {
        aggregated_output: Option<String> = "aggregatedOutput" Optional,
        command: String = "command" Required,
        command_actions: Vec<CommandAction> = "commandActions" Defaulted,
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        cwd: PathBuf = "cwd" Required,
        duration_ms: Option<i64> = "durationMs" Optional,
        exit_code: Option<i64> = "exitCode" Optional,
        id: String = "id" Required,
        plugin_id: Option<String> = "pluginId" Optional,
        process_id: Option<String> = "processId" Optional,
        script_path: Option<String> = "scriptPath" Optional,
        source: Option<CommandExecutionSource> = "source" Optional,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        status: CommandExecutionStatus = "status" Required,
    }
}

record! {
    CommandGuardianApprovalReviewAction {
        command: String = "command" Required,
        cwd: PathBuf = "cwd" Required,
        source: GuardianCommandSource = "source" Required,
    }
}

record! {
    ContextCompactionThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

record! {
    CyberBlockReason {
        trusted_access: Option<bool> = "trustedAccess" Optional,
    }
}

record! {
    DeletePatchChangeKind {}
}

tagged! {
    DynamicToolCallOutputContentItem by "type" {
        InputText(InputTextDynamicToolCallOutputContentItem) = "inputText",
        InputImage(InputImageDynamicToolCallOutputContentItem) = "inputImage",
        InputAudio(InputAudioDynamicToolCallOutputContentItem) = "inputAudio",
    }
}

names! {
    DynamicToolCallStatus {
        InProgress = "inProgress",
        Completed = "completed",
        Failed = "failed",
    }
}

record! {
    DynamicToolCallThreadItem {
        arguments: Value = "arguments" Required,
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        content_items: Option<Vec<DynamicToolCallOutputContentItem>> = "contentItems" Optional,
        duration_ms: Option<i64> = "durationMs" Optional,
        id: String = "id" Required,
        namespace: Option<String> = "namespace" Optional,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        status: DynamicToolCallStatus = "status" Required,
        success: Option<bool> = "success" Optional,
        tool: String = "tool" Required,
    }
}

record! {
    EncryptedContentFunctionCallOutputContentItem {
        encrypted_content: String = "encrypted_content" Required,
    }
    new(encrypted_content: impl Into<String>)
}

record! {
    EnteredReviewModeThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        review: String = "review" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

record! {
    ExecveGuardianApprovalReviewAction {
        argv: Vec<String> = "argv" Required,
        cwd: PathBuf = "cwd" Required,
        program: String = "program" Required,
        source: GuardianCommandSource = "source" Required,
    }
}

record! {
    ExitedReviewModeThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        review: String = "review" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

record! {
    /// The params of `item/fileChange/outputDelta`.
    FileChangeOutputDeltaNotification {
        delta: String = "delta" Required,
        item_id: String = "itemId" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The params of `item/fileChange/patchUpdated`.
    FileChangePatchUpdatedNotification {
        changes: Vec<FileUpdateChange> = "changes" Required,
        item_id: String = "itemId" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    FileChangeThreadItem {
        changes: Vec<FileUpdateChange> = "changes" Required,
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        status: PatchApplyStatus = "status" Required,
    }
}

names! {
    FileSystemAccessMode {
        Read = "read",
        Write = "write",
        Deny = "deny",
    }
}

tagged! {
    FileSystemPath by "type" {
        Path(PathFileSystemPath) = "path",
        GlobPattern(GlobPatternFileSystemPath) = "glob_pattern",
        Special(SpecialFileSystemPath) = "special",
    }
}

record! {
    FileSystemSandboxEntry {
        access: FileSystemAccessMode = "access" Required,
        path: FileSystemPath = "path" Required,
    }
    new(access: FileSystemAccessMode, path: FileSystemPath)
}

tagged! {
    FileSystemSpecialPath by "kind" {
        Root(RootFileSystemSpecialPath) = "root",
        Minimal(MinimalFileSystemSpecialPath) = "minimal",
        ProjectRoots(ProjectRootsFileSystemSpecialPath) = "project_roots",
        Tmpdir(TmpdirFileSystemSpecialPath) = "tmpdir",
        SlashTmp(SlashTmpFileSystemSpecialPath) = "slash_tmp",
        Unclassified(UnclassifiedFileSystemSpecialPath) = "unknown",
    }
}

record! {
    FileUpdateChange {
        diff: String = "diff" Required,
        kind: PatchChangeKind = "kind" Required,
        path: String = "path" Required,
    }
}

record! {
    FindInPageWebSearchAction {
        pattern: Option<String> = "pattern" Optional,
        url: Option<String> = "url" Optional,
    }
}

by_kind! {
    FunctionCallOutputBody {
        String(String) = "string",
        Array(Vec<FunctionCallOutputContentItem>) = "array",
    }
}

tagged! {
    FunctionCallOutputContentItem by "type" {
        InputText(InputTextFunctionCallOutputContentItem) = "input_text",
        InputImage(InputImageFunctionCallOutputContentItem) = "input_image",
        InputAudio(InputAudioFunctionCallOutputContentItem) = "input_audio",
        EncryptedContent(EncryptedContentFunctionCallOutputContentItem) = "encrypted_content",
    }
}

record! {
    FunctionCallOutputThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        name: String = "name" Required,
        namespace: Option<String> = "namespace" Optional,
        output: FunctionCallOutputBody = "output" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

record! {
    GlobPatternFileSystemPath {
        pattern: String = "pattern" Required,
    }
    new(pattern: impl Into<String>)
}

record! {
    GuardianApprovalReview {
        rationale: Option<String> = "rationale" Optional,
        risk_level: Option<GuardianRiskLevel> = "riskLevel" Optional,
        status: GuardianApprovalReviewStatus = "status" Required,
        user_authorization: Option<GuardianUserAuthorization> = "userAuthorization" Optional,
    }
}

tagged! {
    GuardianApprovalReviewAction by "type" {
        Command(CommandGuardianApprovalReviewAction) = "command",
        Execve(ExecveGuardianApprovalReviewAction) = "execve",
        WriteStdin(WriteStdinGuardianApprovalReviewAction) = "writeStdin",
        ApplyPatch(ApplyPatchGuardianApprovalReviewAction) = "applyPatch",
        NetworkAccess(NetworkAccessGuardianApprovalReviewAction) = "networkAccess",
        McpToolCall(McpToolCallGuardianApprovalReviewAction) = "mcpToolCall",
        RequestPermissions(RequestPermissionsGuardianApprovalReviewAction) = "requestPermissions",
    }
}

names! {
    GuardianApprovalReviewStatus {
        InProgress = "inProgress",
        Approved = "approved",
        Denied = "denied",
        TimedOut = "timedOut",
        Aborted = "aborted",
    }
}

names! {
    GuardianCommandSource {
        Shell = "shell",
        UnifiedExec = "unifiedExec",
    }
}

names! {
    GuardianRiskLevel {
        Low = "low",
        Medium = "medium",
        High = "high",
        Critical = "critical",
    }
}

names! {
    GuardianUserAuthorization {
        Unclassified = "unknown",
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

names! {
    HelplineSubject {
        Answer = "answer",
        Prompt = "prompt",
    }
}

record! {
    HideAgentMessageDisplay {
        replacement: AnswerReplacement = "replacement" Required,
        version: i64 = "version" Required,
    }
}

record! {
    HookPromptFragment {
        hook_run_id: String = "hookRunId" Required,
        text: String = "text" Required,
    }
}

record! {
    HookPromptThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        fragments: Vec<HookPromptFragment> = "fragments" Required,
        id: String = "id" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

names! {
    ImageDetail {
        Auto = "auto",
        Low = "low",
        High = "high",
        Original = "original",
    }
}

tagged! {
    ImageGenerationFailure by "type" {
        UsageLimitExceeded(UsageLimitExceededImageGenerationFailure) = "usageLimitExceeded",
    }
}

record! {
    ImageGenerationInputImage {
        path: PathBuf = "path" Required,
        sha256: String = "sha256" Required,
    }
}

record! {
    ImageGenerationThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        failure: Option<ImageGenerationFailure> = "failure" Optional,
        file_id: Option<String> = "fileId" Optional,
        generation_id: Option<String> = "generationId" Optional,
        id: String = "id" Required,
        image_metadata: Option<BTreeMap<String, Value>> = "imageMetadata" Optional,
        input_images: Option<Vec<ImageGenerationInputImage>> = "inputImages" Optional,
        result: Option<String> = "result" Optional,
        revised_prompt: Option<String> = "revisedPrompt" Optional,
        saved_path: Option<PathBuf> = "savedPath" Optional,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        status: String = "status" Required,
        transparent_background: Option<bool> = "transparentBackground" Optional,
    }
}

record! {
    ImageUserInput {
        detail: Option<ImageDetail> = "detail" Optional,
        file_id: Option<String> = "fileId" Optional,
        url: Option<String> = "url" Optional,
    }
    new()
}

record! {
    ImageViewThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        path: PathBuf = "path" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

record! {
    InputAudioDynamicToolCallOutputContentItem {
        audio_url: String = "audioUrl" Required,
    }
    new(audio_url: impl Into<String>)
}

record! {
    InputAudioFunctionCallOutputContentItem {
        audio_url: Option<String> = "audio_url" Optional,
        file_id: Option<String> = "file_id" Optional,
    }
    new()
}

record! {
    InputImageDynamicToolCallOutputContentItem {
        image_url: String = "imageUrl" Required,
    }
    new(image_url: impl Into<String>)
}

record! {
    InputImageFunctionCallOutputContentItem {
        detail: Option<ImageDetail> = "detail" Optional,
        file_id: Option<String> = "file_id" Optional,
        image_url: Option<String> = "image_url" Optional,
    }
    new()
}

record! {
    InputTextDynamicToolCallOutputContentItem {
        text: String = "text" Required,
    }
    new(text: impl Into<String>)
}

record! {
    InputTextFunctionCallOutputContentItem {
        text: String = "text" Required,
    }
    new(text: impl Into<String>)
}

record! {
    /// The params of `item/completed`.
    ItemCompletedNotification {
        completed_at_ms: i64 = "completedAtMs" Defaulted,
        content_token_count: Option<i64> = "contentTokenCount" Optional,
        item: ThreadItem = "item" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The params of `item/autoApprovalReview/completed`.
    ItemGuardianApprovalReviewCompletedNotification {
        action: GuardianApprovalReviewAction = "action" Required,
        completed_at_ms: i64 = "completedAtMs" Defaulted,
        decision_source: AutoReviewDecisionSource = "decisionSource" Required,
        review: GuardianApprovalReview = "review" Required,
        review_id: String = "reviewId" Required,
        started_at_ms: i64 = "startedAtMs" Defaulted,
        target_item_id: Option<String> = "targetItemId" Optional,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The params of `item/autoApprovalReview/started`.
    ItemGuardianApprovalReviewStartedNotification {
        action: GuardianApprovalReviewAction = "action" Required,
        review: GuardianApprovalReview = "review" Required,
        review_id: String = "reviewId" Required,
        started_at_ms: i64 = "startedAtMs" Defaulted,
        target_item_id: Option<String> = "targetItemId" Optional,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The params of `item/started`.
    ItemStartedNotification {
        item: ThreadItem = "item" Required,
        started_at_ms: i64 = "startedAtMs" Defaulted,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    ListFilesCommandAction {
        command: String = "command" Required,
        path: Option<String> = "path" Optional,
    }
}

record! {
    LocalAudioUserInput {
        path: String = "path" Required,
    }
    new(path: impl Into<String>)
}

record! {
    LocalImageUserInput {
        detail: Option<ImageDetail> = "detail" Optional,
        path: String = "path" Required,
    }
    new(path: impl Into<String>)
}

names! {
    McpAppDisplayMode {
        Inline = "inline",
        Fullscreen = "fullscreen",
    }
}

record! {
    McpAppUi {
        preferred_model_display_mode: McpAppDisplayMode = "preferredModelDisplayMode" Required,
        resource_uri: String = "resourceUri" Required,
    }
}

record! {
    McpToolCallAppContext {
        action_name: Option<String> = "actionName" Optional,
        app_name: Option<String> = "appName" Optional,
        connector_id: String = "connectorId" Required,
        link_id: Option<String> = "linkId" Optional,
        resource_uri: Option<String> = "resourceUri" Optional,
    }
}

record! {
    McpToolCallError {
        message: String = "message" Required,
    }
}

record! {
    McpToolCallGuardianApprovalReviewAction {
        connector_id: Option<String> = "connectorId" Optional,
        connector_name: Option<String> = "connectorName" Optional,
        server: String = "server" Required,
        tool_name: String = "toolName" Required,
        tool_title: Option<String> = "toolTitle" Optional,
    }
}

record! {
    /// The params of `item/mcpToolCall/progress`.
    McpToolCallProgressNotification {
        item_id: String = "itemId" Required,
        message: String = "message" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    McpToolCallResult {
        meta: Option<Value> = "_meta" Optional,
        content: Vec<Value> = "content" Defaulted,
        structured_content: Option<Value> = "structuredContent" Optional,
    }
}

names! {
    McpToolCallStatus {
        InProgress = "inProgress",
        Completed = "completed",
        Failed = "failed",
    }
}

record! {
    McpToolCallThreadItem {
        app_context: Option<McpToolCallAppContext> = "appContext" Optional,
        arguments: Value = "arguments" Required,
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        duration_ms: Option<i64> = "durationMs" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        error: Option<McpToolCallError> = "error" Optional,
        id: String = "id" Required,
        mcp_app_resource_uri: Option<String> = "mcpAppResourceUri" Optional,
        mcp_app_ui: Option<McpAppUi> = "mcpAppUi" Optional,
        plugin_id: Option<String> = "pluginId" Optional,
        read_only_hint: Option<bool> = "readOnlyHint" Optional,
        result: Option<McpToolCallResult> = "result" Optional,
        server: String = "server" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        status: McpToolCallStatus = "status" Required,
        tool: String = "tool" Required,
    }
}

record! {
    MemoryCitation {
        entries: Vec<MemoryCitationEntry> = "entries" Defaulted,
        thread_ids: Vec<String> = "threadIds" Required,
    }
}

record! {
    MemoryCitationEntry {
        line_end: i64 = "lineEnd" Required,
        line_start: i64 = "lineStart" Required,
        note: String = "note" Required,
        path: String = "path" Required,
    }
}

record! {
    MentionUserInput {
        name: String = "name" Required,
        path: String = "path" Required,
    }
    new(name: impl Into<String>, path: impl Into<String>)
}

names! {
    MessagePhase {
        Commentary = "commentary",
        PartialAnswer = "partial_answer",
        FinalAnswer = "final_answer",
    }
}

record! {
    MinimalFileSystemSpecialPath {}
    new()
}

record! {
    NetworkAccessGuardianApprovalReviewAction {
        host: String = "host" Required,
        port: i64 = "port" Required,
        protocol: NetworkApprovalProtocol = "protocol" Required,
        target: String = "target" Required,
    }
}

names! {
    NetworkApprovalProtocol {
        Http = "http",
        Https = "https",
        Socks5Tcp = "socks5Tcp",
        Socks5Udp = "socks5Udp",
    }
}

record! {
    OpenPageWebSearchAction {
        url: Option<String> = "url" Optional,
    }
}

record! {
    OtherWebSearchAction {}
}

names! {
    PatchApplyStatus {
        InProgress = "inProgress",
        Completed = "completed",
        Failed = "failed",
        Declined = "declined",
    }
}

tagged! {
    PatchChangeKind by "type" {
        Add(AddPatchChangeKind) = "add",
        Delete(DeletePatchChangeKind) = "delete",
        Update(UpdatePatchChangeKind) = "update",
    }
}

record! {
    PathFileSystemPath {
        path: PathBuf = "path" Required,
    }
    new(path: impl Into<PathBuf>)
}

record! {
    /// The params of `item/plan/delta`.
    PlanDeltaNotification {
        delta: String = "delta" Required,
        item_id: String = "itemId" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    PlanThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        text: String = "text" Required,
    }
}

record! {
    ProjectRootsFileSystemSpecialPath {
        subpath: Option<PathBuf> = "subpath" Optional,
    }
    new()
}

record! {
    PromptWellbeingResult {
        input_item_id: String = "inputItemId" Required,
        labels: Vec<String> = "labels" Defaulted,
        scores: BTreeMap<String, f64> = "scores" Defaulted,
    }
}

record! {
    ProtectionBlockReason {
        protection_type: String = "protectionType" Required,
    }
}

record! {
    ReadCommandAction {
        command: String = "command" Required,
        name: String = "name" Required,
        path: PathBuf = "path" Required,
    }
}

record! {
    /// The params of `item/reasoning/summaryPartAdded`.
    ReasoningSummaryPartAddedNotification {
        item_id: String = "itemId" Required,
        summary_index: i64 = "summaryIndex" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The params of `item/reasoning/summaryTextDelta`.
    ReasoningSummaryTextDeltaNotification {
        delta: String = "delta" Required,
        item_id: String = "itemId" Required,
        summary_index: i64 = "summaryIndex" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The params of `item/reasoning/textDelta`.
    ReasoningTextDeltaNotification {
        content_index: i64 = "contentIndex" Required,
        delta: String = "delta" Required,
        item_id: String = "itemId" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    ReasoningThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        content: Option<Vec<String>> = "content" Optional,
        id: String = "id" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
        summary: Option<Vec<String>> = "summary" Optional,
    }
}

record! {
    RequestPermissionProfile {
        file_system: Option<AdditionalFileSystemPermissions> = "fileSystem" Optional,
        network: Option<AdditionalNetworkPermissions> = "network" Optional,
    }
}

record! {
    RequestPermissionsGuardianApprovalReviewAction {
        permissions: RequestPermissionProfile = "permissions" Required,
        reason: Option<String> = "reason" Optional,
    }
}

record! {
    RootFileSystemSpecialPath {}
    new()
}

record! {
    SearchCommandAction {
        command: String = "command" Required,
        path: Option<String> = "path" Optional,
        query: Option<String> = "query" Optional,
    }
}

record! {
    SearchWebSearchAction {
        queries: Option<Vec<String>> = "queries" Optional,
        query: Option<String> = "query" Optional,
    }
}

record! {
    ShowAgentMessageDisplay {
        annotation: Option<AnswerAnnotation> = "annotation" Optional,
        trusted_contacts: TrustedContacts = "trustedContacts" Required,
        version: i64 = "version" Required,
    }
}

record! {
    SkillUserInput {
        name: String = "name" Required,
        path: String = "path" Required,
    }
    new(name: impl Into<String>, path: impl Into<String>)
}

record! {
    SlashTmpFileSystemSpecialPath {}
    new()
}

record! {
    SleepThreadItem {
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        duration_ms: i64 = "durationMs" Required,
        id: String = "id" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

record! {
    SpecialFileSystemPath {
        value: FileSystemSpecialPath = "value" Required,
    }
    new(value: FileSystemSpecialPath)
}

record! {
    /// The params of `autoApprovalReview/strictReviewRequired`.
    StrictReviewRequiredNotification {
        started_at_ms: i64 = "startedAtMs" Defaulted,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

names! {
    SubAgentActivityKind {
        Started = "started",
        Interacted = "interacted",
        Interrupted = "interrupted",
        Completed = "completed",
    }
}

record! {
    SubAgentActivityThreadItem {
        agent_path: String = "agentPath" Required,
        agent_thread_id: String = "agentThreadId" Required,
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        kind: SubAgentActivityKind = "kind" Required,
        model: Option<String> = "model" Optional,
        reasoning_effort: Option<String> = "reasoningEffort" Optional,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

record! {
    /// The params of `item/commandExecution/terminalInteraction`.
    TerminalInteractionNotification {
        item_id: String = "itemId" Required,
        process_id: String = "processId" Required,
        stdin: String = "stdin" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    TextElement {
        byte_range: ByteRange = "byteRange" Required,
        placeholder: Option<String> = "placeholder" Optional,
    }
    new(byte_range: ByteRange)
}

record! {
    TextUserInput {
        text: String = "text" Required,
        text_elements: Option<Vec<TextElement>> = "text_elements" Optional,
    }
    new(text: impl Into<String>)
}

tagged! {
    ThreadItem by "type" {
        UserMessage(UserMessageThreadItem) = "userMessage",
        HookPrompt(HookPromptThreadItem) = "hookPrompt",
        AgentMessage(AgentMessageThreadItem) = "agentMessage",
        FunctionCallOutput(FunctionCallOutputThreadItem) = "functionCallOutput",
        Plan(PlanThreadItem) = "plan",
        Reasoning(ReasoningThreadItem) = "reasoning",
        CommandExecution(CommandExecutionThreadItem) = "commandExecution",
        FileChange(FileChangeThreadItem) = "fileChange",
        McpToolCall(McpToolCallThreadItem) = "mcpToolCall",
        DynamicToolCall(DynamicToolCallThreadItem) = "dynamicToolCall",
        CollabAgentToolCall(CollabAgentToolCallThreadItem) = "collabAgentToolCall",
        SubAgentActivity(SubAgentActivityThreadItem) = "subAgentActivity",
        WebSearch(WebSearchThreadItem) = "webSearch",
        ImageView(ImageViewThreadItem) = "imageView",
        Sleep(SleepThreadItem) = "sleep",
        ImageGeneration(ImageGenerationThreadItem) = "imageGeneration",
        EnteredReviewMode(EnteredReviewModeThreadItem) = "enteredReviewMode",
        ExitedReviewMode(ExitedReviewModeThreadItem) = "exitedReviewMode",
        ContextCompaction(ContextCompactionThreadItem) = "contextCompaction",
    }
}

record! {
    TmpdirFileSystemSpecialPath {}
    new()
}

names! {
    TrustedContacts {
        Check = "check",
        Skip = "skip",
    }
}

record! {
    UnclassifiedCommandAction {
        command: String = "command" Required,
    }
}

record! {
    UnclassifiedFileSystemSpecialPath {
        path: String = "path" Required,
        subpath: Option<PathBuf> = "subpath" Optional,
    }
    new(path: impl Into<String>)
}

record! {
    UpdatePatchChangeKind {
        move_path: Option<String> = "move_path" Optional,
    }
}

record! {
    UsageLimitExceededImageGenerationFailure {
        limit_id: String = "limitId" Required,
        resets_at: Option<i64> = "resetsAt" Optional,
    }
}

tagged! {
    UserInput by "type" {
        Text(TextUserInput) = "text",
        Image(ImageUserInput) = "image",
        LocalImage(LocalImageUserInput) = "localImage",
        Audio(AudioUserInput) = "audio",
        LocalAudio(LocalAudioUserInput) = "localAudio",
        Skill(SkillUserInput) = "skill",
        Mention(MentionUserInput) = "mention",
    }
}

record! {
    UserMessageThreadItem {
        client_id: Option<String> = "clientId" Optional,
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        content: Vec<UserInput> = "content" Defaulted,
        id: String = "id" Required,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

tagged! {
    WebSearchAction by "type" {
        Search(SearchWebSearchAction) = "search",
        OpenPage(OpenPageWebSearchAction) = "openPage",
        FindInPage(FindInPageWebSearchAction) = "findInPage",
        Other(OtherWebSearchAction) = "other",
    }
}

record! {
    WebSearchThreadItem {
        action: Option<WebSearchAction> = "action" Optional,
        completed_at_ms: Option<i64> = "completedAtMs" Optional,
        id: String = "id" Required,
        query: String = "query" Required,
        results: Option<Vec<Value>> = "results" Optional,
        started_at_ms: Option<i64> = "startedAtMs" Optional,
    }
}

record! {
    WellbeingHelplineAnswerAnnotation {
        subject: HelplineSubject = "subject" Required,
    }
}

record! {
    WellbeingPromptHelplineAnswerReplacement {}
}

record! {
    WriteStdinGuardianApprovalReviewAction {
        approval_id: String = "approvalId" Required,
        cwd: PathBuf = "cwd" Required,
        process_id: String = "processId" Required,
        stdin: String = "stdin" Required,
    }
}
