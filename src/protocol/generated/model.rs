// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "collaborationMode/list": CollaborationModeListParams => CollaborationModeListResponse,
    "model/list": ModelListParams => ModelListResponse,
    "modelProvider/capabilities/read": ModelProviderCapabilitiesReadParams => ModelProviderCapabilitiesReadResponse,
    "modelProvider/config/write": ModelProviderConfigWriteParams => ModelProviderConfigWriteResponse,
    "modelProvider/default/set": ModelProviderDefaultSetParams => ConfigWriteResponse,
    "modelProvider/list": ModelProviderListParams => ModelProviderListResponse,
}

record! {
    /// The params of `modelProvider/authRecoveryCompleted`.
    /// The params of `modelProvider/authRecoveryStarted`.
    AuthRecoveryNotification {
        message: String = "message" Required,
        provider: String = "provider" Required,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    BedrockProviderSettings {
        profile: Option<String> = "profile" Optional,
        region: Option<String> = "region" Optional,
    }
}

record! {
    BedrockProviderSettingsPatch {
        profile: Option<Option<String>> = "profile" Optional,
        provider_id: BedrockProviderId = "providerId" Required,
        region: Option<Option<String>> = "region" Optional,
    }
    new(provider_id: BedrockProviderId)
}

record! {
    /// The params of the experimental `collaborationMode/list`, which is answered with [`CollaborationModeListResponse`].
    CollaborationModeListParams {}
    new()
}

record! {
    /// The reply to the experimental `collaborationMode/list`.
    CollaborationModeListResponse {
        data: Vec<CollaborationModeMask> = "data" Required,
    }
}

record! {
    CollaborationModeMask {
        mode: Option<ModeKind> = "mode" Optional,
        model: Option<String> = "model" Optional,
        name: String = "name" Required,
        reasoning_effort: Option<Option<Option<String>>> = "reasoning_effort" Optional,
    }
}

record! {
    ConfigLayerMetadata {
        name: ConfigLayerSource = "name" Required,
        version: String = "version" Required,
    }
}

tagged! {
    ConfigLayerSource by "type" {
        PackagedDefaults(PackagedDefaultsConfigLayerSource) = "packagedDefaults",
        Mdm(MdmConfigLayerSource) = "mdm",
        System(SystemConfigLayerSource) = "system",
        EnterpriseManaged(EnterpriseManagedConfigLayerSource) = "enterpriseManaged",
        User(UserConfigLayerSource) = "user",
        Project(ProjectConfigLayerSource) = "project",
        SessionFlags(SessionFlagsConfigLayerSource) = "sessionFlags",
        LegacyManagedConfigTomlFromFile(LegacyManagedConfigTomlFromFileConfigLayerSource) = "legacyManagedConfigTomlFromFile",
        LegacyManagedConfigTomlFromMdm(LegacyManagedConfigTomlFromMdmConfigLayerSource) = "legacyManagedConfigTomlFromMdm",
    }
}

record! {
    /// The reply to `config/batchWrite`.
    /// The reply to `config/value/write`.
    /// The reply to `modelProvider/default/set`.
    ConfigWriteResponse {
        file_path: PathBuf = "filePath" Required,
        overridden_metadata: Option<OverriddenMetadata> = "overriddenMetadata" Optional,
        status: WriteStatus = "status" Required,
        version: String = "version" Required,
    }
}

record! {
    CustomGatewayProviderSettings {
        auth: GatewayAuth = "auth" Required,
    }
}

record! {
    CustomGatewayProviderSettingsPatch {
        base_url: Option<Option<String>> = "baseUrl" Optional,
        env_key: Option<Option<String>> = "envKey" Optional,
        name: Option<String> = "name" Optional,
        provider_id: Option<String> = "providerId" Optional,
    }
    new()
}

names! {
    DaybreakAvailability {
        Available = "available",
        EnrollmentRequired = "enrollmentRequired",
        UnavailableForModel = "unavailableForModel",
        Default = "default",
    }
}

record! {
    EnterpriseManagedConfigLayerSource {
        id: String = "id" Required,
        name: String = "name" Required,
    }
}

record! {
    EnvironmentVariableGatewayAuth {
        env_key: String = "envKey" Required,
    }
}

record! {
    ExternallyConfiguredGatewayAuth {
        env_key: Option<String> = "envKey" Optional,
    }
}

tagged! {
    GatewayAuth by "mode" {
        None(NoneGatewayAuth) = "none",
        EnvironmentVariable(EnvironmentVariableGatewayAuth) = "environmentVariable",
        ExternallyConfigured(ExternallyConfiguredGatewayAuth) = "externallyConfigured",
    }
}

names! {
    GcpProviderId {
        Gcp = "gcp",
    }
}

record! {
    GcpProviderSettings {
        credential_file: Option<String> = "credentialFile" Optional,
        location: Option<String> = "location" Optional,
        project_id: Option<String> = "projectId" Optional,
    }
}

record! {
    GcpProviderSettingsPatch {
        credential_file: Option<Option<String>> = "credentialFile" Optional,
        location: Option<Option<String>> = "location" Optional,
        project_id: Option<Option<String>> = "projectId" Optional,
        provider_id: GcpProviderId = "providerId" Required,
    }
    new(provider_id: GcpProviderId)
}

names! {
    InputModality {
        Text = "text",
        Image = "image",
        Audio = "audio",
    }
}

record! {
    LegacyManagedConfigTomlFromFileConfigLayerSource {
        file: PathBuf = "file" Required,
    }
}

record! {
    LegacyManagedConfigTomlFromMdmConfigLayerSource {}
}

record! {
    MdmConfigLayerSource {
        domain: String = "domain" Required,
        key: String = "key" Required,
    }
}

record! {
    Model {
        additional_speed_tiers: Option<Vec<String>> = "additionalSpeedTiers" Optional,
        availability_nux: Option<ModelAvailabilityNux> = "availabilityNux" Optional,
        available_access_programs: Option<ModelAccessPrograms> = "availableAccessPrograms" Optional,
        default_reasoning_effort: String = "defaultReasoningEffort" Required,
        default_service_tier: Option<String> = "defaultServiceTier" Optional,
        description: String = "description" Defaulted,
        display_name: String = "displayName" Defaulted,
        hidden: bool = "hidden" Defaulted,
        id: String = "id" Required,
        input_modalities: Option<Vec<InputModality>> = "inputModalities" Optional,
        is_default: bool = "isDefault" Defaulted,
        model: String = "model" Required,
        model_specialty: Option<String> = "modelSpecialty" Optional,
        multi_agent_version: Option<MultiAgentVersion> = "multiAgentVersion" Optional,
        service_tiers: Option<Vec<ModelServiceTier>> = "serviceTiers" Optional,
        supported_reasoning_efforts: Vec<ReasoningEffortOption> = "supportedReasoningEfforts" Defaulted,
        supports_personality: Option<bool> = "supportsPersonality" Optional,
        upgrade: Option<String> = "upgrade" Optional,
        upgrade_info: Option<ModelUpgradeInfo> = "upgradeInfo" Optional,
    }
}

record! {
    ModelAccessPrograms {
        cyber: Vec<CyberAccessProgram> = "cyber" Defaulted,
        daybreak_availability: Option<DaybreakAvailability> = "daybreakAvailability" Optional,
    }
}

record! {
    ModelAvailabilityNux {
        message: String = "message" Required,
    }
}

record! {
    /// The params of `model/list`, which is answered with [`ModelListResponse`].
    ModelListParams {
        cursor: Option<String> = "cursor" Optional,
        include_hidden: Option<bool> = "includeHidden" Optional,
        limit: Option<i64> = "limit" Optional,
        model_provider: Option<String> = "modelProvider" Optional,
    }
    new()
}

record! {
    /// The reply to `model/list`.
    ModelListResponse {
        data: Vec<Model> = "data" Required,
        next_cursor: Option<String> = "nextCursor" Optional,
    }
}

record! {
    /// The params of `modelProvider/capabilities/read`, which is answered with [`ModelProviderCapabilitiesReadResponse`].
    ModelProviderCapabilitiesReadParams {}
    new()
}

record! {
    /// The reply to `modelProvider/capabilities/read`.
    ModelProviderCapabilitiesReadResponse {
        image_generation: bool = "imageGeneration" Defaulted,
        web_search: bool = "webSearch" Defaulted,
    }
}

record! {
    /// The params of `modelProvider/config/write`, which is answered with [`ModelProviderConfigWriteResponse`].
    ModelProviderConfigWriteParams {
        settings: ProviderSettingsPatch = "settings" Required,
    }
    new(settings: ProviderSettingsPatch)
}

record! {
    /// The reply to `modelProvider/config/write`.
    ModelProviderConfigWriteResponse {
        provider: ModelProviderSummary = "provider" Required,
    }
}

record! {
    /// The params of `modelProvider/default/set`, which is answered with [`ConfigWriteResponse`].
    ModelProviderDefaultSetParams {
        provider_id: String = "providerId" Required,
    }
    new(provider_id: impl Into<String>)
}

record! {
    /// The params of `modelProvider/list`, which is answered with [`ModelProviderListResponse`].
    ModelProviderListParams {}
    new()
}

record! {
    /// The reply to `modelProvider/list`.
    ModelProviderListResponse {
        can_change_default: bool = "canChangeDefault" Defaulted,
        data: Vec<ModelProviderSummary> = "data" Required,
        default_provider_id: String = "defaultProviderId" Required,
    }
}

record! {
    ModelProviderSummary {
        base_url: Option<String> = "baseUrl" Optional,
        can_edit: bool = "canEdit" Defaulted,
        id: String = "id" Required,
        name: String = "name" Required,
        settings: ProviderSettings = "settings" Required,
    }
}

names! {
    ModelRerouteReason {
        HighRiskCyberActivity = "highRiskCyberActivity",
    }
}

record! {
    /// The params of `model/rerouted`.
    ModelReroutedNotification {
        from_model: String = "fromModel" Required,
        reason: ModelRerouteReason = "reason" Required,
        thread_id: String = "threadId" Required,
        to_model: String = "toModel" Required,
        turn_id: String = "turnId" Required,
    }
}

record! {
    /// The params of `model/safetyBuffering/updated`.
    ModelSafetyBufferingUpdatedNotification {
        faster_model: Option<String> = "fasterModel" Optional,
        model: String = "model" Required,
        reasons: Vec<String> = "reasons" Defaulted,
        show_buffering_ui: bool = "showBufferingUi" Defaulted,
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
        use_cases: Vec<String> = "useCases" Defaulted,
    }
}

record! {
    ModelServiceTier {
        description: String = "description" Defaulted,
        id: String = "id" Required,
        name: String = "name" Required,
    }
}

record! {
    ModelUpgradeInfo {
        migration_markdown: Option<String> = "migrationMarkdown" Optional,
        model: String = "model" Required,
        model_link: Option<String> = "modelLink" Optional,
        retirement_at: Option<i64> = "retirementAt" Optional,
        upgrade_copy: Option<String> = "upgradeCopy" Optional,
    }
}

names! {
    ModelVerification {
        TrustedAccessForCyber = "trustedAccessForCyber",
    }
}

record! {
    /// The params of `model/verification`.
    ModelVerificationNotification {
        thread_id: String = "threadId" Required,
        turn_id: String = "turnId" Required,
        verifications: Vec<ModelVerification> = "verifications" Defaulted,
    }
}

names! {
    MultiAgentVersion {
        Disabled = "disabled",
        V1 = "v1",
        V2 = "v2",
    }
}

record! {
    NoneGatewayAuth {}
}

record! {
    OpenaiProviderSettings {}
}

record! {
    OverriddenMetadata {
        effective_value: Value = "effectiveValue" Required,
        message: String = "message" Required,
        overriding_layer: ConfigLayerMetadata = "overridingLayer" Required,
    }
    secrets("effectiveValue")
}

record! {
    PackagedDefaultsConfigLayerSource {
        file: PathBuf = "file" Required,
    }
}

record! {
    ProjectConfigLayerSource {
        dot_codex_folder: PathBuf = "dotCodexFolder" Required,
    }
}

tagged! {
    ProviderSettings by "type" {
        Openai(OpenaiProviderSettings) = "openai",
        CustomGateway(CustomGatewayProviderSettings) = "customGateway",
        Bedrock(BedrockProviderSettings) = "bedrock",
        Gcp(GcpProviderSettings) = "gcp",
    }
}

tagged! {
    ProviderSettingsPatch by "type" {
        CustomGateway(CustomGatewayProviderSettingsPatch) = "customGateway",
        Bedrock(BedrockProviderSettingsPatch) = "bedrock",
        Gcp(GcpProviderSettingsPatch) = "gcp",
    }
}

record! {
    ReasoningEffortOption {
        description: String = "description" Defaulted,
        reasoning_effort: String = "reasoningEffort" Required,
    }
}

record! {
    SessionFlagsConfigLayerSource {}
}

record! {
    SystemConfigLayerSource {
        file: PathBuf = "file" Required,
    }
}

record! {
    UserConfigLayerSource {
        file: PathBuf = "file" Required,
        profile: Option<String> = "profile" Optional,
    }
}

names! {
    WriteStatus {
        Ok = "ok",
        OkOverridden = "okOverridden",
    }
}
