// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

messages! {
    /// What Codex tells a client.
    ServerNotification |p| {
        GatewayOAuthChanged(GatewayOAuthChangedNotification) = "account/gatewayOAuth/changed", None, None;
        AccountLoginCompleted(AccountLoginCompletedNotification) = "account/login/completed", None, None;
        AccountRateLimitsUpdated(AccountRateLimitsUpdatedNotification) = "account/rateLimits/updated", None, None;
        AccountUpdated(AccountUpdatedNotification) = "account/updated", None, None;
        AppListUpdated(AppListUpdatedNotification) = "app/list/updated", None, None;
        StrictReviewRequired(StrictReviewRequiredNotification) = "autoApprovalReview/strictReviewRequired", p.thread_id.as_id(), p.turn_id.as_id();
        CommandExecOutputDelta(CommandExecOutputDeltaNotification) = "command/exec/outputDelta", None, None;
        ConfigWarning(ConfigWarningNotification) = "configWarning", None, None;
        DeprecationNotice(DeprecationNoticeNotification) = "deprecationNotice", None, None;
        Error(ErrorNotification) = "error", p.thread_id.as_id(), p.turn_id.as_id();
        ExternalAgentConfigImportCompleted(ExternalAgentConfigImportCompletedNotification) = "externalAgentConfig/import/completed", None, None;
        ExternalAgentConfigImportProgress(ExternalAgentConfigImportProgressNotification) = "externalAgentConfig/import/progress", None, None;
        FsChanged(FsChangedNotification) = "fs/changed", None, None;
        FuzzyFileSearchSessionCompleted(FuzzyFileSearchSessionCompletedNotification) = "fuzzyFileSearch/sessionCompleted", None, None;
        FuzzyFileSearchSessionUpdated(FuzzyFileSearchSessionUpdatedNotification) = "fuzzyFileSearch/sessionUpdated", None, None;
        GuardianWarning(GuardianWarningNotification) = "guardianWarning", p.thread_id.as_id(), None;
        HookCompleted(HookCompletedNotification) = "hook/completed", p.thread_id.as_id(), p.turn_id.as_id();
        HookStarted(HookStartedNotification) = "hook/started", p.thread_id.as_id(), p.turn_id.as_id();
        AgentMessageDelta(AgentMessageDeltaNotification) = "item/agentMessage/delta", p.thread_id.as_id(), p.turn_id.as_id();
        ItemGuardianApprovalReviewCompleted(ItemGuardianApprovalReviewCompletedNotification) = "item/autoApprovalReview/completed", p.thread_id.as_id(), p.turn_id.as_id();
        ItemGuardianApprovalReviewStarted(ItemGuardianApprovalReviewStartedNotification) = "item/autoApprovalReview/started", p.thread_id.as_id(), p.turn_id.as_id();
        CommandExecutionOutputDelta(CommandExecutionOutputDeltaNotification) = "item/commandExecution/outputDelta", p.thread_id.as_id(), p.turn_id.as_id();
        TerminalInteraction(TerminalInteractionNotification) = "item/commandExecution/terminalInteraction", p.thread_id.as_id(), p.turn_id.as_id();
        ItemCompleted(ItemCompletedNotification) = "item/completed", p.thread_id.as_id(), p.turn_id.as_id();
        FileChangeOutputDelta(FileChangeOutputDeltaNotification) = "item/fileChange/outputDelta", p.thread_id.as_id(), p.turn_id.as_id();
        FileChangePatchUpdated(FileChangePatchUpdatedNotification) = "item/fileChange/patchUpdated", p.thread_id.as_id(), p.turn_id.as_id();
        McpToolCallProgress(McpToolCallProgressNotification) = "item/mcpToolCall/progress", p.thread_id.as_id(), p.turn_id.as_id();
        PlanDelta(PlanDeltaNotification) = "item/plan/delta", p.thread_id.as_id(), p.turn_id.as_id();
        ReasoningSummaryPartAdded(ReasoningSummaryPartAddedNotification) = "item/reasoning/summaryPartAdded", p.thread_id.as_id(), p.turn_id.as_id();
        ReasoningSummaryTextDelta(ReasoningSummaryTextDeltaNotification) = "item/reasoning/summaryTextDelta", p.thread_id.as_id(), p.turn_id.as_id();
        ReasoningTextDelta(ReasoningTextDeltaNotification) = "item/reasoning/textDelta", p.thread_id.as_id(), p.turn_id.as_id();
        ItemStarted(ItemStartedNotification) = "item/started", p.thread_id.as_id(), p.turn_id.as_id();
        McpServerEventStream(McpServerEventStreamNotification) = "mcpServer/event/stream/notification", None, None;
        McpServerOauthLoginCompleted(McpServerOauthLoginCompletedNotification) = "mcpServer/oauthLogin/completed", p.thread_id.as_id(), None;
        McpServerStatusUpdated(McpServerStatusUpdatedNotification) = "mcpServer/startupStatus/updated", p.thread_id.as_id(), None;
        ModelRerouted(ModelReroutedNotification) = "model/rerouted", p.thread_id.as_id(), p.turn_id.as_id();
        ModelSafetyBufferingUpdated(ModelSafetyBufferingUpdatedNotification) = "model/safetyBuffering/updated", p.thread_id.as_id(), p.turn_id.as_id();
        ModelVerification(ModelVerificationNotification) = "model/verification", p.thread_id.as_id(), p.turn_id.as_id();
        ModelProviderAuthRecoveryCompleted(AuthRecoveryNotification) = "modelProvider/authRecoveryCompleted", p.thread_id.as_id(), p.turn_id.as_id();
        ModelProviderAuthRecoveryStarted(AuthRecoveryNotification) = "modelProvider/authRecoveryStarted", p.thread_id.as_id(), p.turn_id.as_id();
        ProcessExited(ProcessExitedNotification) = "process/exited", None, None;
        ProcessOutputDelta(ProcessOutputDeltaNotification) = "process/outputDelta", None, None;
        ProjectChanged(ProjectChangedNotification) = "project/changed", None, None;
        RemoteControlStatusChanged(RemoteControlStatusChangedNotification) = "remoteControl/status/changed", None, None;
        ServerRequestResolved(ServerRequestResolvedNotification) = "serverRequest/resolved", p.thread_id.as_id(), None;
        SkillsChanged(SkillsChangedNotification) = "skills/changed", None, None;
        ThreadArchived(ThreadArchivedNotification) = "thread/archived", p.thread_id.as_id(), None;
        ThreadAttachmentUpdated(ThreadAttachmentUpdatedNotification) = "thread/attachment/updated", p.thread_id.as_id(), None;
        ThreadClosed(ThreadClosedNotification) = "thread/closed", p.thread_id.as_id(), None;
        ContextCompacted(ContextCompactedNotification) = "thread/compacted", p.thread_id.as_id(), p.turn_id.as_id();
        ThreadDeleted(ThreadDeletedNotification) = "thread/deleted", p.thread_id.as_id(), None;
        ThreadEnvironmentConnected(EnvironmentConnectionNotification) = "thread/environment/connected", p.thread_id.as_id(), None;
        ThreadEnvironmentDisconnected(EnvironmentConnectionNotification) = "thread/environment/disconnected", p.thread_id.as_id(), None;
        ThreadGoalCleared(ThreadGoalClearedNotification) = "thread/goal/cleared", p.thread_id.as_id(), None;
        ThreadGoalUpdated(ThreadGoalUpdatedNotification) = "thread/goal/updated", p.thread_id.as_id(), p.turn_id.as_id();
        ThreadNameUpdated(ThreadNameUpdatedNotification) = "thread/name/updated", p.thread_id.as_id(), None;
        ThreadPredictionUpdated(ThreadPredictionUpdatedNotification) = "thread/prediction/updated", p.thread_id.as_id(), None;
        ThreadProjectUpdated(ThreadProjectUpdatedNotification) = "thread/project/updated", p.thread_id.as_id(), None;
        ThreadQueueChanged(ThreadQueueChangedNotification) = "thread/queue/changed", p.thread_id.as_id(), None;
        ThreadReadStateChanged(ThreadReadStateChangedNotification) = "thread/readState/changed", p.thread_id.as_id(), None;
        ThreadRealtimeClosed(ThreadRealtimeClosedNotification) = "thread/realtime/closed", p.thread_id.as_id(), None;
        ThreadRealtimeError(ThreadRealtimeErrorNotification) = "thread/realtime/error", p.thread_id.as_id(), None;
        ThreadRealtimeItemCompleted(ThreadRealtimeItemCompletedNotification) = "thread/realtime/item/completed", p.thread_id.as_id(), None;
        ThreadRealtimeItemStarted(ThreadRealtimeItemStartedNotification) = "thread/realtime/item/started", p.thread_id.as_id(), None;
        ThreadRealtimeItemTranscriptDelta(ThreadRealtimeItemTranscriptDeltaNotification) = "thread/realtime/item/transcript/delta", p.thread_id.as_id(), None;
        ThreadRealtimeItemAdded(ThreadRealtimeItemAddedNotification) = "thread/realtime/itemAdded", p.thread_id.as_id(), None;
        ThreadRealtimeOutputAudioDelta(ThreadRealtimeOutputAudioDeltaNotification) = "thread/realtime/outputAudio/delta", p.thread_id.as_id(), None;
        ThreadRealtimeSdp(ThreadRealtimeSdpNotification) = "thread/realtime/sdp", p.thread_id.as_id(), None;
        ThreadRealtimeStarted(ThreadRealtimeStartedNotification) = "thread/realtime/started", p.thread_id.as_id(), None;
        ThreadRealtimeTranscriptDelta(ThreadRealtimeTranscriptDeltaNotification) = "thread/realtime/transcript/delta", p.thread_id.as_id(), None;
        ThreadRealtimeTranscriptDone(ThreadRealtimeTranscriptDoneNotification) = "thread/realtime/transcript/done", p.thread_id.as_id(), None;
        ThreadReverted(ThreadRevertedNotification) = "thread/reverted", p.thread_id.as_id(), None;
        ThreadSampleTextDelta(ThreadSampleTextDeltaNotification) = "thread/sample/textDelta", None, None;
        ThreadSearchPartial(ThreadSearchPartialNotification) = "thread/search/partial", None, None;
        ThreadSectionChanged(ThreadSectionChangedNotification) = "thread/section/changed", p.thread_id.as_id(), None;
        ThreadSettingsUpdated(ThreadSettingsUpdatedNotification) = "thread/settings/updated", p.thread_id.as_id(), None;
        ThreadStarted(ThreadStartedNotification) = "thread/started", p.thread.id.as_id(), None;
        ThreadStatusChanged(ThreadStatusChangedNotification) = "thread/status/changed", p.thread_id.as_id(), None;
        ThreadTokenUsageUpdated(ThreadTokenUsageUpdatedNotification) = "thread/tokenUsage/updated", p.thread_id.as_id(), p.turn_id.as_id();
        ThreadUnarchived(ThreadUnarchivedNotification) = "thread/unarchived", p.thread_id.as_id(), None;
        TurnCompleted(TurnCompletedNotification) = "turn/completed", p.thread_id.as_id(), p.turn.id.as_id();
        TurnDiffUpdated(TurnDiffUpdatedNotification) = "turn/diff/updated", p.thread_id.as_id(), p.turn_id.as_id();
        TurnModerationMetadata(TurnModerationMetadataNotification) = "turn/moderationMetadata", p.thread_id.as_id(), p.turn_id.as_id();
        TurnPlanUpdated(TurnPlanUpdatedNotification) = "turn/plan/updated", p.thread_id.as_id(), p.turn_id.as_id();
        TurnStarted(TurnStartedNotification) = "turn/started", p.thread_id.as_id(), p.turn.id.as_id();
        Warning(WarningNotification) = "warning", p.thread_id.as_id(), None;
        WindowsWorldWritableWarning(WindowsWorldWritableWarningNotification) = "windows/worldWritableWarning", None, None;
        WindowsSandboxSetupCompleted(WindowsSandboxSetupCompletedNotification) = "windowsSandbox/setupCompleted", None, None;
    }
}

messages! {
    /// What Codex asks a client, and then waits for.
    ServerRequest |p| {
        ChatgptAuthTokensRefresh(ChatgptAuthTokensRefreshParams) = "account/chatgptAuthTokens/refresh", None, None;
        ApplyPatchApproval(ApplyPatchApprovalParams) = "applyPatchApproval", p.conversation_id.as_id(), None;
        AttestationGenerate(AttestationGenerateParams) = "attestation/generate", None, None;
        ExecCommandApproval(ExecCommandApprovalParams) = "execCommandApproval", p.conversation_id.as_id(), None;
        CommandExecutionRequestApproval(CommandExecutionRequestApprovalParams) = "item/commandExecution/requestApproval", p.thread_id.as_id(), p.turn_id.as_id();
        FileChangeRequestApproval(FileChangeRequestApprovalParams) = "item/fileChange/requestApproval", p.thread_id.as_id(), p.turn_id.as_id();
        PermissionsRequestApproval(PermissionsRequestApprovalParams) = "item/permissions/requestApproval", p.thread_id.as_id(), p.turn_id.as_id();
        DynamicToolCall(DynamicToolCallParams) = "item/tool/call", p.thread_id.as_id(), p.turn_id.as_id();
        ToolRequestUserInput(ToolRequestUserInputParams) = "item/tool/requestUserInput", p.thread_id.as_id(), p.turn_id.as_id();
        McpServerElicitationRequest(McpServerElicitationRequestParams) = "mcpServer/elicitation/request", p.thread_id(), p.turn_id();
    }
}
