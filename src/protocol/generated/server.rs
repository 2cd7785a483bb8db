// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "feedback/save": FeedbackSaveParams => FeedbackSaveResponse,
    "feedback/upload": FeedbackUploadParams => FeedbackUploadResponse,
    "initialize": InitializeParams => InitializeResponse,
}

record! {
    ClientInfo {
        name: String = "name" Required,
        title: Option<String> = "title" Optional,
        version: String = "version" Required,
    }
    new(name: impl Into<String>, version: impl Into<String>)
}

record! {
    /// The params of `configWarning`.
    ConfigWarningNotification {
        details: Option<String> = "details" Optional,
        path: Option<String> = "path" Optional,
        range: Option<TextRange> = "range" Optional,
        summary: String = "summary" Required,
    }
}

record! {
    /// The params of `deprecationNotice`.
    DeprecationNoticeNotification {
        details: Option<String> = "details" Optional,
        summary: String = "summary" Required,
    }
}

record! {
    /// The params of `error`.
    ErrorNotification {
        error: TurnError = "error" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
        will_retry: bool = "willRetry" Defaulted,
    }
}

record! {
    /// The params of `feedback/save`, which is answered with [`FeedbackSaveResponse`].
    FeedbackSaveParams {
        classification: String = "classification" Required,
        extra_log_files: Option<Vec<String>> = "extraLogFiles" Optional,
        include_logs: Option<bool> = "includeLogs" Optional,
        reason: Option<String> = "reason" Optional,
        save_path: PathBuf = "savePath" Required,
        tags: Option<BTreeMap<String, String>> = "tags" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    new(classification: impl Into<String>, save_path: impl Into<PathBuf>)
}

record! {
    /// The reply to `feedback/save`.
    FeedbackSaveResponse {
        prompt_hash: Option<String> = "promptHash" Optional,
        saved_path: PathBuf = "savedPath" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `feedback/upload`, which is answered with [`FeedbackUploadResponse`].
    FeedbackUploadParams {
        classification: String = "classification" Required,
        extra_log_files: Option<Vec<String>> = "extraLogFiles" Optional,
        include_logs: Option<bool> = "includeLogs" Optional,
        reason: Option<String> = "reason" Optional,
        tags: Option<BTreeMap<String, String>> = "tags" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    new(classification: impl Into<String>)
}

record! {
    /// The reply to `feedback/upload`.
    FeedbackUploadResponse {
        prompt_hash: Option<String> = "promptHash" Optional,
        thread_id: String = "threadId" Required,
    }
}

record! {
    /// The params of `guardianWarning`.
    GuardianWarningNotification {
        message: String = "message" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    InitializeCapabilities {
        experimental_api: Option<bool> = "experimentalApi" Optional,
        explicit_gateway_oauth: Option<bool> = "explicitGatewayOauth" Optional,
        extensions: Option<BTreeMap<String, Value>> = "extensions" Optional,
        mcp_server_openai_form_elicitation: Option<bool> = "mcpServerOpenaiFormElicitation" Optional,
        opt_out_notification_methods: Option<Vec<String>> = "optOutNotificationMethods" Optional,
        request_attestation: Option<bool> = "requestAttestation" Optional,
        required_human_approval: Option<bool> = "requiredHumanApproval" Optional,
    }
    new()
}

record! {
    /// The params of `initialize`, which is answered with [`InitializeResponse`].
    InitializeParams {
        capabilities: Option<InitializeCapabilities> = "capabilities" Optional,
        client_info: ClientInfo = "clientInfo" Required,
    }
    new(client_info: ClientInfo)
}

record! {
    /// The reply to `initialize`.
    InitializeResponse {
        codex_home: PathBuf = "codexHome" Required,
        platform_family: String = "platformFamily" Required,
        platform_os: String = "platformOs" Required,
        user_agent: String = "userAgent" Required,
    }
}

names! {
    RemoteControlConnectionStatus {
        Disabled = "disabled",
        Connecting = "connecting",
        Connected = "connected",
        Errored = "errored",
    }
}

record! {
    /// The params of `remoteControl/status/changed`.
    RemoteControlStatusChangedNotification {
        environment_id: Option<String> = "environmentId" Optional,
        installation_id: String = "installationId" Required,
        server_name: String = "serverName" Required,
        status: RemoteControlConnectionStatus = "status" Required,
    }
}

record! {
    /// The params of `serverRequest/resolved`.
    ServerRequestResolvedNotification {
        request_id: RequestId = "requestId" Required,
        thread_id: String = "threadId" Required,
    }
}

record! {
    TextPosition {
        column: i64 = "column" Required,
        line: i64 = "line" Required,
    }
}

record! {
    TextRange {
        end: TextPosition = "end" Required,
        start: TextPosition = "start" Required,
    }
}

record! {
    /// The params of `warning`.
    WarningNotification {
        message: String = "message" Required,
        thread_id: Option<String> = "threadId" Optional,
    }
}
