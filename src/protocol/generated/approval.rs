// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

record! {
    AcceptWithExecpolicyAmendmentCommandExecutionApprovalDecision {
        execpolicy_amendment: Vec<String> = "execpolicy_amendment" Required,
    }
    new(execpolicy_amendment: Vec<String>)
}

record! {
    AddFileChange {
        content: String = "content" Required,
    }
}

record! {
    AdditionalPermissionProfile {
        file_system: Option<AdditionalFileSystemPermissions> = "fileSystem" Optional,
        network: Option<AdditionalNetworkPermissions> = "network" Optional,
    }
}

record! {
    ApplyNetworkPolicyAmendmentCommandExecutionApprovalDecision {
        network_policy_amendment: NetworkPolicyAmendment = "network_policy_amendment" Required,
    }
    new(network_policy_amendment: NetworkPolicyAmendment)
}

record! {
    /// The params of `applyPatchApproval`, which is answered with [`ApplyPatchApprovalResponse`].
    ApplyPatchApprovalParams {
        call_id: String = "callId" Required,
        conversation_id: String = "conversationId" Required,
        file_changes: BTreeMap<String, FileChange> = "fileChanges" Required,
        grant_root: Option<String> = "grantRoot" Optional,
        reason: Option<String> = "reason" Optional,
    }
}

record! {
    /// The reply to `applyPatchApproval`.
    ApplyPatchApprovalResponse {
        decision: ReviewDecision = "decision" Required,
    }
    new(decision: ReviewDecision)
}

record! {
    ApprovedExecpolicyAmendmentReviewDecision {
        proposed_execpolicy_amendment: Vec<String> = "proposed_execpolicy_amendment" Required,
    }
    new(proposed_execpolicy_amendment: Vec<String>)
}

record! {
    /// The params of `attestation/generate`, which is answered with [`AttestationGenerateResponse`].
    AttestationGenerateParams {}
}

record! {
    /// The reply to `attestation/generate`.
    AttestationGenerateResponse {
        token: String = "token" Required,
    }
    secrets("token")
    new(token: impl Into<String>)
}

record! {
    /// The params of `account/chatgptAuthTokens/refresh`, which is answered with [`ChatgptAuthTokensRefreshResponse`].
    ChatgptAuthTokensRefreshParams {
        previous_account_id: Option<String> = "previousAccountId" Optional,
        reason: ChatgptAuthTokensRefreshReason = "reason" Required,
    }
}

names! {
    ChatgptAuthTokensRefreshReason {
        Unauthorized = "unauthorized",
    }
}

record! {
    /// The reply to `account/chatgptAuthTokens/refresh`.
    ChatgptAuthTokensRefreshResponse {
        access_token: String = "accessToken" Required,
        chatgpt_account_id: String = "chatgptAccountId" Required,
        chatgpt_plan_type: Option<String> = "chatgptPlanType" Optional,
    }
    secrets("accessToken")
    new(access_token: impl Into<String>, chatgpt_account_id: impl Into<String>)
}

keyed! {
    CommandExecutionApprovalDecision {
        Accept = "accept",
        AcceptForSession = "acceptForSession",
        Decline = "decline",
        Cancel = "cancel",
    } {
        AcceptWithExecpolicyAmendment(AcceptWithExecpolicyAmendmentCommandExecutionApprovalDecision) = "acceptWithExecpolicyAmendment",
        ApplyNetworkPolicyAmendment(ApplyNetworkPolicyAmendmentCommandExecutionApprovalDecision) = "applyNetworkPolicyAmendment",
    }
}

names! {
    CommandExecutionApprovalKind {
        Command = "command",
        WriteStdin = "writeStdin",
        HumanCommand = "humanCommand",
    }
}

record! {
    /// The params of `item/commandExecution/requestApproval`, which is answered with [`CommandExecutionRequestApprovalResponse`].
    CommandExecutionRequestApprovalParams {
        additional_permissions: Option<AdditionalPermissionProfile> = "additionalPermissions" Optional,
        approval_id: Option<String> = "approvalId" Optional,
        available_decisions: Option<Vec<CommandExecutionApprovalDecision>> = "availableDecisions" Optional,
        command: Option<String> = "command" Optional,
        command_actions: Option<Vec<CommandAction>> = "commandActions" Optional,
        cwd: Option<PathBuf> = "cwd" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        item_id: String = "itemId" Required,
        kind: Option<CommandExecutionApprovalKind> = "kind" Optional,
        network_approval_context: Option<NetworkApprovalContext> = "networkApprovalContext" Optional,
        proposed_execpolicy_amendment: Option<Vec<String>> = "proposedExecpolicyAmendment" Optional,
        proposed_network_policy_amendments: Option<Vec<NetworkPolicyAmendment>> = "proposedNetworkPolicyAmendments" Optional,
        reason: Option<String> = "reason" Optional,
        started_at_ms: i64 = "startedAtMs" Defaulted,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The reply to `item/commandExecution/requestApproval`.
    CommandExecutionRequestApprovalResponse {
        decision: CommandExecutionApprovalDecision = "decision" Required,
    }
    new(decision: CommandExecutionApprovalDecision)
}

record! {
    DeleteFileChange {
        content: String = "content" Required,
    }
}

record! {
    DeniedReviewDecision {
        rejection: String = "rejection" Required,
    }
    new(rejection: impl Into<String>)
}

record! {
    /// The params of `item/tool/call`, which is answered with [`DynamicToolCallResponse`].
    DynamicToolCallParams {
        arguments: Value = "arguments" Required,
        call_id: String = "callId" Required,
        namespace: Option<String> = "namespace" Optional,
        supported_result_format: Option<DynamicToolResultFormat> = "supportedResultFormat" Optional,
        thread_id: String = "threadId" Required,
        tool: String = "tool" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The reply to `item/tool/call`.
    DynamicToolCallResponse {
        content_items: Option<Vec<DynamicToolCallOutputContentItem>> = "contentItems" Optional,
        error_message: Option<String> = "errorMessage" Optional,
        structured_content: Option<Value> = "structuredContent" Optional,
        success: bool = "success" Required,
    }
    new(success: bool)
}

names! {
    DynamicToolResultFormat {
        StructuredContent = "structuredContent",
    }
}

record! {
    /// The params of `execCommandApproval`, which is answered with [`ExecCommandApprovalResponse`].
    ExecCommandApprovalParams {
        approval_id: Option<String> = "approvalId" Optional,
        call_id: String = "callId" Required,
        command: Vec<String> = "command" Required,
        conversation_id: String = "conversationId" Required,
        cwd: String = "cwd" Required,
        parsed_cmd: Vec<ParsedCommand> = "parsedCmd" Required,
        reason: Option<String> = "reason" Optional,
    }
}

record! {
    /// The reply to `execCommandApproval`.
    ExecCommandApprovalResponse {
        decision: ReviewDecision = "decision" Required,
    }
    new(decision: ReviewDecision)
}

tagged! {
    FileChange by "type" {
        Add(AddFileChange) = "add",
        Delete(DeleteFileChange) = "delete",
        Update(UpdateFileChange) = "update",
    }
}

names! {
    FileChangeApprovalDecision {
        Accept = "accept",
        AcceptForSession = "acceptForSession",
        Decline = "decline",
        Cancel = "cancel",
    }
}

record! {
    /// The params of `item/fileChange/requestApproval`, which is answered with [`FileChangeRequestApprovalResponse`].
    FileChangeRequestApprovalParams {
        grant_root: Option<String> = "grantRoot" Optional,
        item_id: String = "itemId" Required,
        reason: Option<String> = "reason" Optional,
        started_at_ms: i64 = "startedAtMs" Defaulted,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The reply to `item/fileChange/requestApproval`.
    FileChangeRequestApprovalResponse {
        decision: FileChangeApprovalDecision = "decision" Required,
    }
    new(decision: FileChangeApprovalDecision)
}

record! {
    FormMcpServerElicitationRequestParams {
        meta: Option<Value> = "_meta" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        message: String = "message" Required,
        requested_schema: Value = "requestedSchema" Required,
        server_name: String = "serverName" Required,
        thread_id: String = "threadId" Required,
        turn_id: Option<String> = "turnId" Optional,
    }
}

record! {
    GrantedPermissionProfile {
        file_system: Option<AdditionalFileSystemPermissions> = "fileSystem" Optional,
        network: Option<AdditionalNetworkPermissions> = "network" Optional,
    }
    new()
}

record! {
    ListFilesParsedCommand {
        cmd: String = "cmd" Required,
        path: Option<String> = "path" Optional,
    }
}

names! {
    McpServerElicitationAction {
        Accept = "accept",
        Decline = "decline",
        Cancel = "cancel",
    }
}

tagged! {
    /// The params of `mcpServer/elicitation/request`, which is answered with [`McpServerElicitationRequestResponse`].
    McpServerElicitationRequestParams by "mode" {
        OpenaiUserVerification(OpenaiUserVerificationMcpServerElicitationRequestParams) = "openai/userVerification",
        Form(FormMcpServerElicitationRequestParams) = "form",
        OpenaiSlashForm(OpenaiSlashFormMcpServerElicitationRequestParams) = "openai/form",
        OpenaiForm(OpenaiFormMcpServerElicitationRequestParams) = "openaiForm",
        Url(UrlMcpServerElicitationRequestParams) = "url",
    }
}

record! {
    /// The reply to `mcpServer/elicitation/request`.
    McpServerElicitationRequestResponse {
        meta: Option<Value> = "_meta" Optional,
        action: McpServerElicitationAction = "action" Required,
        content: Option<Value> = "content" Optional,
    }
    secrets("content")
    new(action: McpServerElicitationAction)
}

record! {
    NetworkApprovalContext {
        host: String = "host" Required,
        protocol: NetworkApprovalProtocol = "protocol" Required,
    }
}

record! {
    NetworkPolicyAmendment {
        action: NetworkPolicyRuleAction = "action" Required,
        host: String = "host" Required,
    }
    new(action: NetworkPolicyRuleAction, host: impl Into<String>)
}

record! {
    NetworkPolicyAmendmentReviewDecision {
        network_policy_amendment: NetworkPolicyAmendment = "network_policy_amendment" Required,
    }
    new(network_policy_amendment: NetworkPolicyAmendment)
}

names! {
    NetworkPolicyRuleAction {
        Allow = "allow",
        Deny = "deny",
    }
}

record! {
    OpenaiFormMcpServerElicitationRequestParams {
        meta: Option<Value> = "_meta" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        message: String = "message" Required,
        requested_schema: Value = "requestedSchema" Required,
        server_name: String = "serverName" Required,
        thread_id: String = "threadId" Required,
        turn_id: Option<String> = "turnId" Optional,
    }
}

record! {
    OpenaiSlashFormMcpServerElicitationRequestParams {
        meta: Option<Value> = "_meta" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        message: String = "message" Required,
        requested_schema: Value = "requestedSchema" Required,
        server_name: String = "serverName" Required,
        thread_id: String = "threadId" Required,
        turn_id: Option<String> = "turnId" Optional,
    }
}

record! {
    OpenaiUserVerificationMcpServerElicitationRequestParams {
        meta: Option<Value> = "_meta" Optional,
        challenge: String = "challenge" Required,
        description: String = "description" Defaulted,
        environment_id: Option<String> = "environmentId" Optional,
        server_name: String = "serverName" Required,
        thread_id: String = "threadId" Required,
        title: String = "title" Required,
        turn_id: Option<String> = "turnId" Optional,
    }
}

tagged! {
    ParsedCommand by "type" {
        Read(ReadParsedCommand) = "read",
        ListFiles(ListFilesParsedCommand) = "list_files",
        Search(SearchParsedCommand) = "search",
        Unclassified(UnclassifiedParsedCommand) = "unknown",
    }
}

names! {
    PermissionGrantScope {
        Turn = "turn",
        Session = "session",
    }
}

record! {
    /// The params of `item/permissions/requestApproval`, which is answered with [`PermissionsRequestApprovalResponse`].
    PermissionsRequestApprovalParams {
        cwd: PathBuf = "cwd" Required,
        environment_id: Option<String> = "environmentId" Optional,
        item_id: String = "itemId" Required,
        permissions: RequestPermissionProfile = "permissions" Required,
        reason: Option<String> = "reason" Optional,
        started_at_ms: i64 = "startedAtMs" Defaulted,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The reply to `item/permissions/requestApproval`.
    PermissionsRequestApprovalResponse {
        permissions: GrantedPermissionProfile = "permissions" Required,
        scope: Option<PermissionGrantScope> = "scope" Optional,
        strict_auto_review: Option<bool> = "strictAutoReview" Optional,
    }
    new(permissions: GrantedPermissionProfile)
}

record! {
    ReadParsedCommand {
        cmd: String = "cmd" Required,
        name: String = "name" Required,
        path: String = "path" Required,
    }
}

keyed! {
    ReviewDecision {
        Approved = "approved",
        ApprovedForSession = "approved_for_session",
        ApprovedMcpPolicyAmendment = "approved_mcp_policy_amendment",
        TimedOut = "timed_out",
        Abort = "abort",
    } {
        ApprovedExecpolicyAmendment(ApprovedExecpolicyAmendmentReviewDecision) = "approved_execpolicy_amendment",
        NetworkPolicyAmendment(NetworkPolicyAmendmentReviewDecision) = "network_policy_amendment",
        Denied(DeniedReviewDecision) = "denied",
    }
}

record! {
    SearchParsedCommand {
        cmd: String = "cmd" Required,
        path: Option<String> = "path" Optional,
        query: Option<String> = "query" Optional,
    }
}

record! {
    ToolRequestUserInputAnswer {
        answers: Vec<String> = "answers" Defaulted,
    }
    secrets("answers")
    new(answers: Vec<String>)
}

record! {
    ToolRequestUserInputOption {
        description: String = "description" Defaulted,
        label: String = "label" Required,
    }
}

record! {
    /// The params of `item/tool/requestUserInput`, which is answered with [`ToolRequestUserInputResponse`].
    ToolRequestUserInputParams {
        auto_resolution_ms: Option<i64> = "autoResolutionMs" Optional,
        is_blocking: bool = "isBlocking" Defaulted,
        item_id: String = "itemId" Required,
        questions: Vec<ToolRequestUserInputQuestion> = "questions" Defaulted,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    ToolRequestUserInputQuestion {
        header: String = "header" Required,
        id: String = "id" Required,
        is_other: Option<bool> = "isOther" Optional,
        is_secret: Option<bool> = "isSecret" Optional,
        options: Option<Vec<ToolRequestUserInputOption>> = "options" Optional,
        question: String = "question" Required,
    }
}

record! {
    /// The reply to `item/tool/requestUserInput`.
    ToolRequestUserInputResponse {
        answers: BTreeMap<String, ToolRequestUserInputAnswer> = "answers" Defaulted,
    }
    new(answers: BTreeMap<String, ToolRequestUserInputAnswer>)
}

record! {
    UnclassifiedParsedCommand {
        cmd: String = "cmd" Required,
    }
}

record! {
    UpdateFileChange {
        move_path: Option<String> = "move_path" Optional,
        unified_diff: String = "unified_diff" Required,
    }
}

record! {
    UrlMcpServerElicitationRequestParams {
        meta: Option<Value> = "_meta" Optional,
        elicitation_id: String = "elicitationId" Required,
        environment_id: Option<String> = "environmentId" Optional,
        message: String = "message" Required,
        server_name: String = "serverName" Required,
        thread_id: String = "threadId" Required,
        turn_id: Option<String> = "turnId" Optional,
        url: String = "url" Required,
    }
}
