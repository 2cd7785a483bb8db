// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "account/gatewayOAuth/cancel": GatewayOAuthCancelParams => GatewayOAuthCancelResponse,
    "account/gatewayOAuth/login": GatewayOAuthLoginParams => GatewayOAuthLoginResponse,
    "account/gatewayOAuth/read": GatewayOAuthReadParams => GatewayOAuthReadResponse,
    "account/login/cancel": CancelLoginAccountParams => CancelLoginAccountResponse,
    "account/login/start": LoginAccountParams => LoginAccountResponse,
    "account/logout": LogoutAccountParams => LogoutAccountResponse,
    "account/rateLimitResetCredit/consume": ConsumeAccountRateLimitResetCreditParams => ConsumeAccountRateLimitResetCreditResponse,
    "account/rateLimits/read": GetAccountRateLimitsParams => GetAccountRateLimitsResponse,
    "account/read": GetAccountParams => GetAccountResponse,
    "account/securitySetup/read": GetAccountSecuritySetupParams => GetAccountSecuritySetupResponse,
    "account/sendAddCreditsNudgeEmail": SendAddCreditsNudgeEmailParams => SendAddCreditsNudgeEmailResponse,
    "account/usage/read": GetAccountTokenUsageParams => GetAccountTokenUsageResponse,
    "account/workspaceMessages/read": GetWorkspaceMessagesParams => GetWorkspaceMessagesResponse,
}

tagged! {
    Account by "type" {
        ApiKey(ApiKeyAccount) = "apiKey",
        Chatgpt(ChatgptAccount) = "chatgpt",
        AmazonBedrock(AmazonBedrockAccount) = "amazonBedrock",
        Gcp(GcpAccount) = "gcp",
    }
}

record! {
    /// The params of `account/login/completed`.
    AccountLoginCompletedNotification {
        error: Option<String> = "error" Optional,
        login_id: Option<String> = "loginId" Optional,
        onboarding_entrypoint: Option<DesktopOnboardingEntrypoint> = "onboardingEntrypoint" Optional,
        success: bool = "success" Required,
    }
}

record! {
    /// The params of `account/rateLimits/updated`.
    AccountRateLimitsUpdatedNotification {
        rate_limits: RateLimitSnapshot = "rateLimits" Required,
    }
}

names! {
    AccountRoutingOverride {
        NoConstraint = "NO_CONSTRAINT",
        Us = "us",
        UsCr = "us_cr",
    }
}

record! {
    AccountSecuritySetupAction {
        label: String = "label" Required,
        url: String = "url" Required,
    }
}

record! {
    AccountSecuritySetupNotice {
        account_id: String = "accountId" Required,
        action: AccountSecuritySetupAction = "action" Required,
        description: String = "description" Defaulted,
        title: String = "title" Required,
        user_id: String = "userId" Required,
    }
}

record! {
    AccountTokenUsageDailyBucket {
        start_date: String = "startDate" Required,
        tokens: i64 = "tokens" Required,
    }
}

record! {
    AccountTokenUsageSummary {
        current_streak_days: Option<i64> = "currentStreakDays" Optional,
        lifetime_tokens: Option<i64> = "lifetimeTokens" Optional,
        longest_running_turn_sec: Option<i64> = "longestRunningTurnSec" Optional,
        longest_streak_days: Option<i64> = "longestStreakDays" Optional,
        peak_daily_tokens: Option<i64> = "peakDailyTokens" Optional,
    }
}

names! {
    AccountUpdateReason {
        WorkspaceRoutingReady = "workspaceRoutingReady",
        Unclassified = "unknown",
    }
}

record! {
    /// The params of `account/updated`.
    AccountUpdatedNotification {
        auth_mode: Option<AuthMode> = "authMode" Optional,
        plan_type: Option<PlanType> = "planType" Optional,
        reason: Option<AccountUpdateReason> = "reason" Optional,
    }
}

names! {
    AddCreditsNudgeCreditType {
        Credits = "credits",
        UsageLimit = "usage_limit",
    }
}

names! {
    AddCreditsNudgeEmailStatus {
        Sent = "sent",
        CooldownActive = "cooldown_active",
    }
}

record! {
    AmazonBedrockAccessKeysLoginAccountParams {
        access_key_id: String = "accessKeyId" Required,
        provider_id: Option<BedrockProviderId> = "providerId" Optional,
        region: String = "region" Required,
        secret_access_key: String = "secretAccessKey" Required,
        session_token: Option<String> = "sessionToken" Optional,
    }
    secrets("accessKeyId", "secretAccessKey", "sessionToken")
    new(access_key_id: impl Into<String>, region: impl Into<String>, secret_access_key: impl Into<String>)
}

record! {
    AmazonBedrockAccount {
        uses_codex_managed_credentials: Option<bool> = "usesCodexManagedCredentials" Optional,
    }
}

record! {
    AmazonBedrockLoginAccountParams {
        api_key: String = "apiKey" Required,
        provider_id: Option<BedrockProviderId> = "providerId" Optional,
        region: String = "region" Required,
    }
    secrets("apiKey")
    new(api_key: impl Into<String>, region: impl Into<String>)
}

record! {
    AmazonBedrockLoginAccountResponse {}
}

record! {
    ApiKeyAccount {}
}

record! {
    ApiKeyLoginAccountParams {
        api_key: String = "apiKey" Required,
    }
    secrets("apiKey")
    new(api_key: impl Into<String>)
}

record! {
    ApiKeyLoginAccountResponse {}
}

names! {
    AuthMode {
        Apikey = "apikey",
        Chatgpt = "chatgpt",
        ChatgptAuthTokens = "chatgptAuthTokens",
        Headers = "headers",
        AgentIdentity = "agentIdentity",
        PersonalAccessToken = "personalAccessToken",
        BedrockApiKey = "bedrockApiKey",
        BedrockAccessKeys = "bedrockAccessKeys",
    }
}

names! {
    BedrockProviderId {
        AmazonBedrock = "amazon-bedrock",
        AmazonBedrockRuntime = "amazon-bedrock-runtime",
    }
}

record! {
    /// The params of `account/login/cancel`, which is answered with [`CancelLoginAccountResponse`].
    CancelLoginAccountParams {
        login_id: String = "loginId" Required,
    }
    new(login_id: impl Into<String>)
}

record! {
    /// The reply to `account/login/cancel`.
    CancelLoginAccountResponse {
        status: CancelLoginAccountStatus = "status" Required,
    }
}

names! {
    CancelLoginAccountStatus {
        Canceled = "canceled",
        NotFound = "notFound",
    }
}

record! {
    ChatgptAccount {
        email: Option<String> = "email" Defaulted,
        plan_type: PlanType = "planType" Required,
        workspace_name: Option<String> = "workspaceName" Optional,
    }
}

record! {
    ChatgptAuthTokensLoginAccountParams {
        access_token: String = "accessToken" Required,
        chatgpt_account_id: String = "chatgptAccountId" Required,
        chatgpt_plan_type: Option<String> = "chatgptPlanType" Optional,
    }
    secrets("accessToken")
    new(access_token: impl Into<String>, chatgpt_account_id: impl Into<String>)
}

record! {
    ChatgptAuthTokensLoginAccountResponse {}
}

record! {
    ChatgptDeviceCodeLoginAccountParams {}
    new()
}

record! {
    ChatgptDeviceCodeLoginAccountResponse {
        login_id: String = "loginId" Required,
        user_code: String = "userCode" Required,
        verification_url: String = "verificationUrl" Required,
    }
    secrets("userCode")
}

record! {
    ChatgptLoginAccountParams {
        app_brand: Option<LoginAppBrand> = "appBrand" Optional,
        codex_streamlined_login: Option<bool> = "codexStreamlinedLogin" Optional,
        use_hosted_login_success_page: Option<bool> = "useHostedLoginSuccessPage" Optional,
    }
    new()
}

record! {
    ChatgptLoginAccountResponse {
        auth_url: String = "authUrl" Required,
        login_id: String = "loginId" Required,
    }
    secrets("authUrl")
}

record! {
    ConfigServerGatewayOAuthTarget {}
    new()
}

names! {
    ConsumeAccountRateLimitResetCreditOutcome {
        Reset = "reset",
        NothingToReset = "nothingToReset",
        NoCredit = "noCredit",
        AlreadyRedeemed = "alreadyRedeemed",
    }
}

record! {
    /// The params of `account/rateLimitResetCredit/consume`, which is answered with [`ConsumeAccountRateLimitResetCreditResponse`].
    ConsumeAccountRateLimitResetCreditParams {
        credit_id: Option<String> = "creditId" Optional,
        idempotency_key: String = "idempotencyKey" Required,
    }
    new(idempotency_key: impl Into<String>)
}

record! {
    /// The reply to `account/rateLimitResetCredit/consume`.
    ConsumeAccountRateLimitResetCreditResponse {
        outcome: ConsumeAccountRateLimitResetCreditOutcome = "outcome" Required,
    }
}

record! {
    CreditsSnapshot {
        balance: Option<String> = "balance" Optional,
        has_credits: bool = "hasCredits" Defaulted,
        unlimited: bool = "unlimited" Defaulted,
    }
}

names! {
    DesktopOnboardingEntrypoint {
        LifeSciences = "life_sciences",
    }
}

record! {
    /// The params of `account/gatewayOAuth/cancel`, which is answered with [`GatewayOAuthCancelResponse`].
    GatewayOAuthCancelParams {}
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `account/gatewayOAuth/cancel`.
    GatewayOAuthCancelResponse {}
}

record! {
    /// The params of `account/gatewayOAuth/changed`.
    GatewayOAuthChangedNotification {
        auth_url: Option<String> = "authUrl" Optional,
        error: Option<String> = "error" Optional,
        login_id: Option<String> = "loginId" Optional,
        provider_id: String = "providerId" Required,
        status: GatewayOAuthStatus = "status" Required,
    }
    secrets("authUrl")
}

record! {
    /// The params of `account/gatewayOAuth/login`, which is answered with [`GatewayOAuthLoginResponse`].
    GatewayOAuthLoginParams {
        device_auth: Option<bool> = "deviceAuth" Optional,
        model_provider: Option<String> = "modelProvider" Optional,
        target: Option<GatewayOAuthTarget> = "target" Optional,
    }
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `account/gatewayOAuth/login`.
    GatewayOAuthLoginResponse {
        prompt: Option<GatewayOAuthPrompt> = "prompt" Optional,
    }
}

record! {
    GatewayOAuthPrompt {
        login_id: String = "loginId" Required,
        user_code: String = "userCode" Required,
        verification_url: String = "verificationUrl" Required,
    }
    secrets("userCode")
}

record! {
    /// The params of `account/gatewayOAuth/read`, which is answered with [`GatewayOAuthReadResponse`].
    GatewayOAuthReadParams {
        model_provider: Option<String> = "modelProvider" Optional,
    }
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `account/gatewayOAuth/read`.
    GatewayOAuthReadResponse {
        error: Option<String> = "error" Optional,
        provider_id: String = "providerId" Required,
        provider_name: String = "providerName" Required,
        required: bool = "required" Defaulted,
        status: Option<GatewayOAuthStatus> = "status" Optional,
        supports_device_auth: Option<bool> = "supportsDeviceAuth" Optional,
    }
}

names! {
    GatewayOAuthStatus {
        NotReady = "notReady",
        Started = "started",
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

tagged! {
    GatewayOAuthTarget by "kind" {
        ConfigServer(ConfigServerGatewayOAuthTarget) = "configServer",
    }
}

record! {
    GcpAccount {}
}

record! {
    /// The params of `account/read`, which is answered with [`GetAccountResponse`].
    GetAccountParams {
        refresh_token: Option<bool> = "refreshToken" Optional,
    }
    new()
}

record! {
    /// The params of `account/rateLimits/read`, which is answered with [`GetAccountRateLimitsResponse`].
    GetAccountRateLimitsParams {
        exclude_reset_credit_details: Option<bool> = "excludeResetCreditDetails" Optional,
        supports_luna_reserve: Option<bool> = "supportsLunaReserve" Optional,
        thread_id: Option<String> = "threadId" Optional,
    }
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `account/rateLimits/read`.
    GetAccountRateLimitsResponse {
        account_id: Option<String> = "accountId" Optional,
        ordinary_usage_allowed: Option<bool> = "ordinaryUsageAllowed" Optional,
        rate_limit_reset_credits: Option<RateLimitResetCreditsSummary> = "rateLimitResetCredits" Optional,
        rate_limit_upsell: Option<Value> = "rateLimitUpsell" Optional,
        rate_limits: RateLimitSnapshot = "rateLimits" Required,
        rate_limits_by_limit_id: Option<BTreeMap<String, RateLimitSnapshot>> = "rateLimitsByLimitId" Optional,
    }
}

record! {
    /// The reply to `account/read`.
    GetAccountResponse {
        account: Option<Account> = "account" Optional,
        requires_openai_auth: bool = "requiresOpenaiAuth" Defaulted,
        user_id: Option<String> = "userId" Optional,
        workspace_routing: Option<WorkspaceRouting> = "workspaceRouting" Optional,
    }
}

record! {
    /// The params of `account/securitySetup/read`, which is answered with [`GetAccountSecuritySetupResponse`].
    GetAccountSecuritySetupParams {}
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `account/securitySetup/read`.
    GetAccountSecuritySetupResponse {
        notice: Option<AccountSecuritySetupNotice> = "notice" Optional,
    }
}

record! {
    /// The params of `account/usage/read`, which is answered with [`GetAccountTokenUsageResponse`].
    GetAccountTokenUsageParams {
        thread_id: Option<String> = "threadId" Optional,
    }
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `account/usage/read`.
    GetAccountTokenUsageResponse {
        daily_usage_buckets: Option<Vec<AccountTokenUsageDailyBucket>> = "dailyUsageBuckets" Optional,
        summary: AccountTokenUsageSummary = "summary" Required,
        thread_usage: Option<ThreadUsage> = "threadUsage" Optional,
    }
}

record! {
    /// The params of `account/workspaceMessages/read`, which is answered with [`GetWorkspaceMessagesResponse`].
    GetWorkspaceMessagesParams {}
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `account/workspaceMessages/read`.
    GetWorkspaceMessagesResponse {
        feature_enabled: bool = "featureEnabled" Required,
        messages: Vec<WorkspaceMessage> = "messages" Defaulted,
    }
}

tagged! {
    /// The params of `account/login/start`, which is answered with [`LoginAccountResponse`].
    LoginAccountParams by "type" {
        ApiKey(ApiKeyLoginAccountParams) = "apiKey",
        Chatgpt(ChatgptLoginAccountParams) = "chatgpt",
        ChatgptDeviceCode(ChatgptDeviceCodeLoginAccountParams) = "chatgptDeviceCode",
        ChatgptAuthTokens(ChatgptAuthTokensLoginAccountParams) = "chatgptAuthTokens",
        AmazonBedrock(AmazonBedrockLoginAccountParams) = "amazonBedrock",
        AmazonBedrockAccessKeys(AmazonBedrockAccessKeysLoginAccountParams) = "amazonBedrockAccessKeys",
    }
}

tagged! {
    /// The reply to `account/login/start`.
    LoginAccountResponse by "type" {
        ApiKey(ApiKeyLoginAccountResponse) = "apiKey",
        Chatgpt(ChatgptLoginAccountResponse) = "chatgpt",
        ChatgptDeviceCode(ChatgptDeviceCodeLoginAccountResponse) = "chatgptDeviceCode",
        ChatgptAuthTokens(ChatgptAuthTokensLoginAccountResponse) = "chatgptAuthTokens",
        AmazonBedrock(AmazonBedrockLoginAccountResponse) = "amazonBedrock",
    }
}

names! {
    LoginAppBrand {
        Codex = "codex",
        Chatgpt = "chatgpt",
    }
}

record! {
    /// The params of `account/logout`, which is answered with [`LogoutAccountResponse`].
    LogoutAccountParams {}
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `account/logout`.
    LogoutAccountResponse {}
}

names! {
    PlanType {
        Free = "free",
        Go = "go",
        Plus = "plus",
        Pro = "pro",
        Prolite = "prolite",
        Promax = "promax",
        Team = "team",
        SelfServeBusinessProlite = "self_serve_business_prolite",
        SelfServeBusinessUsageBased = "self_serve_business_usage_based",
        Business = "business",
        Ent26 = "ent26",
        HcConsumption = "hc_consumption",
        Law = "law",
        Finserv = "finserv",
        EnterpriseCbpAutomation = "enterprise_cbp_automation",
        EnterpriseCbpUsageBased = "enterprise_cbp_usage_based",
        Enterprise = "enterprise",
        Edu = "edu",
        EduPlus = "edu_plus",
        EduPro = "edu_pro",
        Sci = "sci",
        SciPlus = "sci_plus",
        Unclassified = "unknown",
    }
}

names! {
    RateLimitReachedType {
        RateLimitReached = "rate_limit_reached",
        WorkspaceOwnerCreditsDepleted = "workspace_owner_credits_depleted",
        WorkspaceMemberCreditsDepleted = "workspace_member_credits_depleted",
        WorkspaceOwnerUsageLimitReached = "workspace_owner_usage_limit_reached",
        WorkspaceMemberUsageLimitReached = "workspace_member_usage_limit_reached",
    }
}

record! {
    RateLimitResetCredit {
        description: Option<String> = "description" Optional,
        expires_at: Option<i64> = "expiresAt" Optional,
        granted_at: i64 = "grantedAt" Defaulted,
        id: String = "id" Required,
        reset_type: RateLimitResetType = "resetType" Required,
        status: RateLimitResetCreditStatus = "status" Required,
        title: Option<String> = "title" Optional,
    }
}

names! {
    RateLimitResetCreditStatus {
        Available = "available",
        Redeeming = "redeeming",
        Redeemed = "redeemed",
        Unclassified = "unknown",
    }
}

record! {
    RateLimitResetCreditsSummary {
        available_count: i64 = "availableCount" Required,
        credits: Option<Vec<RateLimitResetCredit>> = "credits" Optional,
    }
}

names! {
    RateLimitResetType {
        CodexRateLimits = "codexRateLimits",
        Unclassified = "unknown",
    }
}

record! {
    RateLimitSnapshot {
        credits: Option<CreditsSnapshot> = "credits" Optional,
        individual_limit: Option<SpendControlLimitSnapshot> = "individualLimit" Optional,
        limit_id: Option<String> = "limitId" Optional,
        limit_name: Option<String> = "limitName" Optional,
        normal_model_slug: Option<String> = "normalModelSlug" Optional,
        plan_type: Option<PlanType> = "planType" Optional,
        primary: Option<RateLimitWindow> = "primary" Optional,
        rate_limit_reached_type: Option<RateLimitReachedType> = "rateLimitReachedType" Optional,
        secondary: Option<RateLimitWindow> = "secondary" Optional,
        spend_control_reached: Option<bool> = "spendControlReached" Optional,
    }
}

record! {
    RateLimitWindow {
        resets_at: Option<i64> = "resetsAt" Optional,
        used_percent: i64 = "usedPercent" Required,
        window_duration_mins: Option<i64> = "windowDurationMins" Optional,
    }
}

record! {
    /// The params of `account/sendAddCreditsNudgeEmail`, which is answered with [`SendAddCreditsNudgeEmailResponse`].
    SendAddCreditsNudgeEmailParams {
        credit_type: AddCreditsNudgeCreditType = "creditType" Required,
    }
    new(credit_type: AddCreditsNudgeCreditType)
}

record! {
    /// The reply to `account/sendAddCreditsNudgeEmail`.
    SendAddCreditsNudgeEmailResponse {
        status: AddCreditsNudgeEmailStatus = "status" Required,
    }
}

record! {
    SpendControlLimitSnapshot {
        limit: String = "limit" Required,
        remaining_percent: i64 = "remainingPercent" Required,
        resets_at: i64 = "resetsAt" Defaulted,
        unit: Option<SpendControlUnit> = "unit" Optional,
        used: String = "used" Required,
    }
}

names! {
    SpendControlUnit {
        Credit = "credit",
        Usd = "usd",
    }
}

record! {
    ThreadUsage {
        estimated_usage_credits_micros: i64 = "estimatedUsageCreditsMicros" Required,
        estimated_usage_usd_micros: Option<i64> = "estimatedUsageUsdMicros" Optional,
        groups: Vec<ThreadUsageBreakdownGroup> = "groups" Defaulted,
        native_usage_usd_micros: Option<i64> = "nativeUsageUsdMicros" Optional,
        thread_id: String = "threadId" Required,
    }
}

record! {
    ThreadUsageBreakdownGroup {
        cached_input_tokens: Option<i64> = "cachedInputTokens" Optional,
        estimated_usage_credits_micros: i64 = "estimatedUsageCreditsMicros" Required,
        input_tokens: Option<i64> = "inputTokens" Optional,
        model: Option<String> = "model" Optional,
        net_new_input_tokens: Option<i64> = "netNewInputTokens" Optional,
        output_tokens: Option<i64> = "outputTokens" Optional,
        reasoning_effort: Option<String> = "reasoningEffort" Optional,
        speed: Option<String> = "speed" Optional,
        total_tokens: Option<i64> = "totalTokens" Optional,
    }
}

record! {
    WorkspaceMessage {
        archived_at: Option<i64> = "archivedAt" Optional,
        created_at: Option<i64> = "createdAt" Optional,
        message_body: String = "messageBody" Required,
        message_id: String = "messageId" Required,
        message_type: WorkspaceMessageType = "messageType" Required,
    }
}

names! {
    WorkspaceMessageType {
        Headline = "headline",
        Announcement = "announcement",
        Unclassified = "unknown",
    }
}

record! {
    WorkspaceRouting {
        account_routing_override: AccountRoutingOverride = "accountRoutingOverride" Required,
        backend_origin: String = "backendOrigin" Required,
        chatgpt_account_id: String = "chatgptAccountId" Required,
    }
}
