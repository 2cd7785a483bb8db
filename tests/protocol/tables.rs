//! What the schema doesn't say, kept by hand.

/// The experimental methods that get types, by prefix. All stable methods do.
pub(crate) const EXPERIMENTAL_METHODS: &[&str] =
    &["collaborationMode/list", "thread/backgroundTerminals/", "thread/settings/update"];

/// Methods that take no params, and the stem of their reply's name. Each gets an empty `{stem}Params`.
pub(crate) const WITHOUT_PARAMS: &[(&str, &str)] = &[
    ("account/gatewayOAuth/cancel", "GatewayOAuthCancel"),
    ("account/logout", "LogoutAccount"),
    ("account/securitySetup/read", "GetAccountSecuritySetup"),
    ("account/workspaceMessages/read", "GetWorkspaceMessages"),
    ("config/mcpServer/reload", "McpServerRefresh"),
    ("configRequirements/read", "ConfigRequirementsRead"),
    ("externalAgentConfig/import/readHistories", "ExternalAgentConfigImportHistoriesRead"),
    ("windowsSandbox/readiness", "WindowsSandboxReadiness"),
];

/// Methods whose reply is not named after their params.
pub(crate) const REPLIES: &[(&str, &str)] = &[
    ("config/batchWrite", "ConfigWriteResponse"),
    ("config/value/write", "ConfigWriteResponse"),
    ("modelProvider/default/set", "ConfigWriteResponse"),
];

/// Definitions that map to a type that already exists.
pub(crate) const ALIASES: &[(&str, &str)] = &[
    ("AbsolutePathBuf", "PathBuf"),
    ("LegacyAppPathString", "PathBuf"),
    ("RequestId", "RequestId"),
    // Codex only passes these on: a JSON Schema that an MCP server wrote, and an item of the model provider's API.
    ("McpElicitationSchema", "Value"),
    ("ResponseItem", "Value"),
];

/// Variants whose natural name is taken.
pub(crate) const VARIANT_NAMES: &[(&str, &str)] = &[("unknown", "Unclassified"), ("openai/form", "OpenaiSlashForm")];

/// The files of the output, and the first segments of their methods. A type goes in the first file that needs it.
pub(crate) const DOMAINS: &[(&str, &[&str])] = &[
    ("item", &["item", "autoApprovalReview"]),
    ("turn", &["turn", "review"]),
    ("thread", &["thread", "threadSection", "project"]),
    (SERVER_REQUEST_DOMAIN, &[]),
    ("account", &["account"]),
    ("model", &["model", "modelProvider", "collaborationMode"]),
    ("mcp", &["mcpServer", "mcpServerStatus"]),
    ("config", &["config", "configRequirements", "experimentalFeature", "externalAgentConfig", "permissionProfile"]),
    ("extension", &["app", "hook", "hooks", "marketplace", "plugin", "skills"]),
    ("host", &["command", "fs", "fuzzyFileSearch", "process", "windows", "windowsSandbox"]),
    (OTHER_DOMAIN, &[]),
];
pub(crate) const SERVER_REQUEST_DOMAIN: &str = "approval";
pub(crate) const OTHER_DOMAIN: &str = "server";

/// Fields where `null` means something else than absence. The JSON schema's shapes don't show it; Codex's TypeScript bindings
/// (`| null | null`) and its descriptions do.
const NULL_MATTERS: &[(&str, &[&str])] = &[
    ("BedrockProviderSettingsPatch", &["profile", "region"]),
    ("CollaborationModeMask", &["reasoning_effort"]),
    ("CustomGatewayProviderSettingsPatch", &["baseUrl", "envKey"]),
    ("GcpProviderSettingsPatch", &["credentialFile", "location", "projectId"]),
    ("ThreadForkParams", &["serviceTier"]),
    ("ThreadListParams", &["projectId", "sectionId"]),
    ("ThreadMetadataGitInfoUpdateParams", &["branch", "originUrl", "sha"]),
    ("ThreadResumeParams", &["serviceTier"]),
    ("ThreadSectionUpdateParams", &["appearance"]),
    ("ThreadSettingsUpdateParams", &["serviceTier"]),
    ("ThreadStartParams", &["serviceTier"]),
    ("TurnStartParams", &["serviceTier"]),
];

pub(crate) fn null_matters(owner: &str, wire: &str) -> bool {
    lists(NULL_MATTERS, owner, wire)
}

/// Fields that can carry a secret although their names don't say so.
const SECRET_FIELDS: &[(&str, &[&str])] = &[
    ("ConfigEdit", &["value"]),
    ("ConfigRequirements", &["modelProviders"]),
    ("ConfigValueWriteParams", &["value"]),
    ("McpServerElicitationRequestResponse", &["content"]),
    ("McpServerStatus", &["httpUrl"]),
    ("OverriddenMetadata", &["effectiveValue"]),
    ("ToolRequestUserInputAnswer", &["answers"]),
];

/// Whether `Debug` hides a field, given its name in snake case.
pub(crate) fn is_secret(owner: &str, wire: &str, name: &str, rust_type: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "access_key",
        "access_key_id",
        "api_key",
        "auth_url",
        "authorization_url",
        "env",
        "headers",
        "password",
        "private_key",
        "secret",
        "token",
        "user_code",
    ];
    let is_raw_config = name == "config" && rust_type.contains("Value");
    let has_secret_name = ENDINGS.iter().any(|ending| format!("_{name}").ends_with(&format!("_{ending}")));
    (has_secret_name && !rust_type.contains("bool")) || is_raw_config || lists(SECRET_FIELDS, owner, wire)
}

/// Whether a required field may read as blank when a Codex leaves it out, given its name in snake case.
///
/// An empty list of paths or a false flag could pass a safety check, so whatever names such a thing stays required.
pub(crate) fn has_harmless_default(owner: &str, name: &str, rust_type: &str) -> bool {
    const GUARDED_OWNERS: &[&str] = &["AskForApproval", "Amendment", "Hook", "PermissionProfile", "Sandbox"];
    const GUARDED_WORDS: &[&str] = &[
        "allowed",
        "approval",
        "argv",
        "changes",
        "cmd",
        "command",
        "data",
        "enabled",
        "files",
        "ids",
        "paths",
        "permissions",
        "roots",
        "sandbox",
        "skills",
        "success",
    ];
    const CAPTIONS: &[&str] = &["cli_version", "description", "display_name", "preview"];
    if rust_type.starts_with("Option<") {
        return true;
    }
    if rust_type == "i64" {
        return name.ends_with("_at") || name.ends_with("_at_ms");
    }
    let last_word = name.rsplit('_').next().unwrap_or(name);
    let is_guarded = GUARDED_OWNERS.iter().any(|guarded| owner.contains(guarded))
        || GUARDED_WORDS.contains(&last_word)
        || rust_type.contains("PathBuf");
    let is_collection = rust_type.starts_with("Vec<") || rust_type.starts_with("BTreeMap<");
    !is_guarded && (is_collection || rust_type == "bool" || CAPTIONS.contains(&name))
}

pub(crate) fn look_up<T: Copy>(table: &[(&str, T)], key: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == key).map(|(_, value)| *value)
}

fn lists(table: &[(&str, &[&str])], owner: &str, wire: &str) -> bool {
    look_up(table, owner).is_some_and(|fields| fields.contains(&wire))
}
