// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "mcpServer/oauth/login": McpServerOauthLoginParams => McpServerOauthLoginResponse,
    "mcpServer/resource/read": McpResourceReadParams => McpResourceReadResponse,
    "mcpServer/tool/call": McpServerToolCallParams => McpServerToolCallResponse,
    "mcpServerStatus/list": ListMcpServerStatusParams => ListMcpServerStatusResponse,
}

record! {
    /// The params of `mcpServerStatus/list`, which is answered with [`ListMcpServerStatusResponse`].
    ListMcpServerStatusParams {
        connector_id: Option<String> = "connectorId" Optional,
        cursor: Option<String> = "cursor" Optional,
        detail: Option<McpServerStatusDetail> = "detail" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        limit: Option<i64> = "limit" Optional,
        server_name: Option<String> = "serverName" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    new()
}

record! {
    /// The reply to `mcpServerStatus/list`.
    ListMcpServerStatusResponse {
        data: Vec<McpServerStatus> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

names! {
    McpAuthStatus {
        Unclassified = "unknown",
        Unsupported = "unsupported",
        NotLoggedIn = "notLoggedIn",
        BearerToken = "bearerToken",
        OAuth = "oAuth",
    }
}

record! {
    /// The params of `mcpServer/resource/read`, which is answered with [`McpResourceReadResponse`].
    McpResourceReadParams {
        meta: Option<BTreeMap<String, Value>> = "_meta" Optional,
        connector_id: Option<String> = "connectorId" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        origin_call_id: Option<String> = "originCallId" Optional,
        server: String = "server" Required,
        target: Option<McpResourceReadTarget> = "target" Optional,
        thread_id: Option<String> = "threadId" Optional,
        uri: String = "uri" Required,
    }
    new(server: impl Into<String>, uri: impl Into<String>)
}

record! {
    /// The reply to `mcpServer/resource/read`.
    McpResourceReadResponse {
        contents: Vec<ResourceContent> = "contents" Defaulted,
        origin_call_id: Option<String> = "originCallId" Optional,
    }
}

record! {
    McpResourceReadTarget {
        connector_id: String = "connectorId" Required,
        link_id: Option<String> = "linkId" Defaulted,
    }
    new(connector_id: impl Into<String>, link_id: Option<String>)
}

names! {
    McpServerConnectionStatus {
        NotStarted = "notStarted",
        Starting = "starting",
        Connected = "connected",
        AuthenticationRequired = "authenticationRequired",
        Failed = "failed",
        Cancelled = "cancelled",
        Disabled = "disabled",
    }
}

record! {
    McpServerEventNotification {
        method: String = "method" Required,
        params: Value = "params" Required,
    }
}

record! {
    /// The params of `mcpServer/event/stream/notification`.
    McpServerEventStreamNotification {
        notification: McpServerEventNotification = "notification" Required,
        subscription_id: String = "subscriptionId" Required,
    }
}

record! {
    McpServerInfo {
        description: Option<String> = "description" Optional,
        icons: Option<Vec<Value>> = "icons" Optional,
        name: String = "name" Required,
        title: Option<String> = "title" Optional,
        version: String = "version" Required,
        website_url: Option<String> = "websiteUrl" Optional,
    }
}

names! {
    McpServerOauthClientRegistration {
        Auto = "auto",
        Cimd = "cimd",
        Dcr = "dcr",
    }
}

record! {
    /// The params of `mcpServer/oauthLogin/completed`.
    McpServerOauthLoginCompletedNotification {
        error: Option<String> = "error" Optional,
        login_id: Option<String> = "loginId" Optional,
        name: String = "name" Required,
        success: bool = "success" Required,
        thread_id: Option<String> = "threadId" Optional,
    }
}

record! {
    /// The params of `mcpServer/oauth/login`, which is answered with [`McpServerOauthLoginResponse`].
    McpServerOauthLoginParams {
        client_registration: Option<McpServerOauthClientRegistration> = "clientRegistration" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        name: String = "name" Required,
        scopes: Option<Vec<String>> = "scopes" Optional,
        thread_id: Option<String> = "threadId" Optional,
        timeout_secs: Option<i64> = "timeoutSecs" Optional,
    }
    new(name: impl Into<String>)
}

record! {
    /// The reply to `mcpServer/oauth/login`.
    McpServerOauthLoginResponse {
        authorization_url: String = "authorizationUrl" Required,
        login_id: Option<String> = "loginId" Optional,
    }
    secrets("authorizationUrl")
}

names! {
    McpServerStartupFailureReason {
        ReauthenticationRequired = "reauthenticationRequired",
    }
}

names! {
    McpServerStartupState {
        Starting = "starting",
        Ready = "ready",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

record! {
    McpServerStatus {
        auth_status: McpAuthStatus = "authStatus" Required,
        environment_id: Option<String> = "environmentId" Optional,
        http_origin: Option<String> = "httpOrigin" Optional,
        http_url: Option<String> = "httpUrl" Optional,
        name: String = "name" Required,
        plugin_id: Option<String> = "pluginId" Optional,
        resource_templates: Vec<ResourceTemplate> = "resourceTemplates" Defaulted,
        resources: Vec<Resource> = "resources" Defaulted,
        runtime_status: Option<McpServerConnectionStatus> = "runtimeStatus" Optional,
        server_capabilities: Option<Value> = "serverCapabilities" Optional,
        server_info: Option<McpServerInfo> = "serverInfo" Optional,
        tool_list_meta: Option<Value> = "toolListMeta" Optional,
        tools: BTreeMap<String, Tool> = "tools" Defaulted,
        tools_error: Option<String> = "toolsError" Optional,
    }
    secrets("httpUrl")
}

names! {
    McpServerStatusDetail {
        Full = "full",
        ToolsAndAuthOnly = "toolsAndAuthOnly",
    }
}

record! {
    /// The params of `mcpServer/startupStatus/updated`.
    McpServerStatusUpdatedNotification {
        duration_ms: Option<i64> = "durationMs" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        error: Option<String> = "error" Optional,
        failure_reason: Option<McpServerStartupFailureReason> = "failureReason" Optional,
        name: String = "name" Required,
        status: McpServerStartupState = "status" Required,
        thread_id: Option<String> = "threadId" Optional,
    }
}

record! {
    /// The params of `mcpServer/tool/call`, which is answered with [`McpServerToolCallResponse`].
    McpServerToolCallParams {
        meta: Option<Value> = "_meta" Optional,
        arguments: Option<Value> = "arguments" Optional,
        environment_id: Option<String> = "environmentId" Optional,
        server: String = "server" Required,
        thread_id: String = "threadId" Required,
        tool: String = "tool" Required,
    }
    new(server: impl Into<String>, thread_id: impl Into<String>, tool: impl Into<String>)
}

record! {
    /// The reply to `mcpServer/tool/call`.
    McpServerToolCallResponse {
        meta: Option<Value> = "_meta" Optional,
        content: Vec<Value> = "content" Defaulted,
        is_error: Option<bool> = "isError" Optional,
        structured_content: Option<Value> = "structuredContent" Optional,
    }
}

record! {
    Resource {
        meta: Option<Value> = "_meta" Optional,
        annotations: Option<Value> = "annotations" Optional,
        description: Option<String> = "description" Optional,
        icons: Option<Vec<Value>> = "icons" Optional,
        mime_type: Option<String> = "mimeType" Optional,
        name: String = "name" Required,
        size: Option<i64> = "size" Optional,
        title: Option<String> = "title" Optional,
        uri: String = "uri" Required,
    }
}

record! {
    ResourceContent {
        meta: Option<Value> = "_meta" Optional,
        blob: Option<String> = "blob" Optional,
        mime_type: Option<String> = "mimeType" Optional,
        text: Option<String> = "text" Optional,
        uri: String = "uri" Required,
    }
}

record! {
    ResourceTemplate {
        annotations: Option<Value> = "annotations" Optional,
        description: Option<String> = "description" Optional,
        mime_type: Option<String> = "mimeType" Optional,
        name: String = "name" Required,
        title: Option<String> = "title" Optional,
        uri_template: String = "uriTemplate" Required,
    }
}

record! {
    Tool {
        meta: Option<Value> = "_meta" Optional,
        annotations: Option<Value> = "annotations" Optional,
        description: Option<String> = "description" Optional,
        icons: Option<Vec<Value>> = "icons" Optional,
        input_schema: Value = "inputSchema" Required,
        name: String = "name" Required,
        output_schema: Option<Value> = "outputSchema" Optional,
        title: Option<String> = "title" Optional,
    }
}
