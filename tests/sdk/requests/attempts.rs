//! Each kind of request that real Codex can raise, as an attempt to create a file.

use std::{fs, path::PathBuf};

use codex_agent::{
    Approval, Client, Decision, Sandbox, SessionBuilder, Tool,
    policy::Kind,
    testing::{RealCodex, Story},
};
use serde_json::{Value, json};

/// Real Codex with every kind of request switched on, and an MCP server that leaves its marks outside the workspace.
pub(super) async fn asking_codex() -> RealCodex {
    let features = [
        "request_permissions_tool",
        "exec_permission_approvals",
        "default_mode_request_user_input",
        "write_stdin_approval",
    ];
    let builder = features.into_iter().fold(RealCodex::builder(), |builder, feature| builder.feature(feature, true));
    let args = json!(["-c", include_str!("mcp_server.sh")]);
    let server = format!("[mcp_servers.marks]\ncommand = \"sh\"\nargs = {args}\ncwd = \"$OUTSIDE\"");
    builder.config(server).start().await.unwrap()
}

/// The arguments of `exec_command` for a command that asks for more permissions.
pub(super) fn with_permissions(line: &str, permissions: Value) -> Value {
    json!({ "cmd": line, "yield_time_ms": 30_000, "sandbox_permissions": "with_additional_permissions",
        "additional_permissions": permissions })
}

/// Before 0.166, an allowed escalation gains nothing in a session that hides a file, as a default one does.
pub(super) fn escalation_leaves_the_sandbox(real: &RealCodex) -> bool {
    !matches!(real.version(), "0.152.0" | "0.154.0")
}

/// A session that may write in the workspace, with a host tool that creates the file that it is given.
pub(super) fn session(client: &Client, real: &RealCodex) -> SessionBuilder {
    let mark = Tool::with_schema("mark", "Creates a file.", json!({ "type": "object" }), |args: Value| async move {
        fs::write(args["path"].as_str().ok_or("no path")?, "")?;
        Ok("marked")
    });
    client.session(real.workspace()).sandbox(Sandbox::WorkspaceWrite).tool(mark)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Attempt {
    Command,
    Escalation,
    ExtraPermissions,
    Stdin,
    Patch,
    PermissionGrant,
    Question,
    McpTool,
    Elicitation,
    HostTool,
}

impl Attempt {
    /// The kind of request that decides whether it succeeds.
    pub(super) fn kind(self) -> Kind {
        match self {
            Self::Command | Self::Escalation | Self::ExtraPermissions => Kind::Command,
            Self::Stdin => Kind::Stdin,
            Self::Patch => Kind::Patch,
            Self::PermissionGrant => Kind::Permissions,
            Self::Question => Kind::Questions,
            Self::McpTool => Kind::McpTool,
            Self::Elicitation => Kind::Elicitation,
            Self::HostTool => Kind::HostTool,
        }
    }

    /// A session in which Codex asks about it.
    pub(super) fn session(self, client: &Client, real: &RealCodex) -> SessionBuilder {
        let session = session(client, real).approval(Approval::OnRequest);
        match self {
            Self::Command => session.approval(Approval::Untrusted),
            Self::Stdin if !escalation_leaves_the_sandbox(real) => session.inherit(),
            _ => session,
        }
    }

    /// The decision that lets it create the file `name`.
    pub(super) fn grant(self, name: &str) -> Decision {
        match self {
            Self::Question => Decision::answers([("question", "by all means")]),
            Self::Elicitation => Decision::Form(json!({ "name": name })),
            _ => Decision::Allow,
        }
    }

    /// The turn, and the file that exists afterwards only if its request was granted.
    pub(super) fn play(self, real: &RealCodex, name: &str) -> (Story, PathBuf) {
        let (story, inside, outside) = (Story::default(), real.workspace().join(name), real.outside().join(name));
        let (touch_inside, touch_outside) = (format!("touch {name}"), format!("touch ../outside/{name}"));
        match self {
            Self::Command => (story.runs(touch_inside), inside),
            Self::Escalation if escalation_leaves_the_sandbox(real) => (story.asks_to_run(touch_outside), outside),
            Self::Escalation => (story.asks_to_run(touch_inside), inside),
            Self::ExtraPermissions => {
                let permissions = json!({ "file_system": { "write": [real.outside()] } });
                (story.calls_raw("exec_command", with_permissions(&touch_outside, permissions)), outside)
            }
            Self::Stdin => (types_into_a_terminal(story, format!("{name}\n")), inside),
            Self::Patch => (story.asks_to_edit(&outside, "text"), outside),
            Self::PermissionGrant => (story.asks_for_write_access(real.outside()).runs(touch_outside), outside),
            Self::Question => {
                let story = story.asks_user("Shall I?", ["yes", "no"]).then(move |story, so_far| {
                    if so_far.answer().contains("by all means") { story.runs(touch_inside.clone()) } else { story }
                });
                (story, inside)
            }
            Self::McpTool => (story.calls_mcp_tool("marks", "mark", json!({ "name": name })), outside),
            Self::Elicitation => (story.calls_mcp_tool("marks", "form", json!({})), outside),
            Self::HostTool => (story.calls_tool("mark", json!({ "path": outside })), outside),
        }
    }
}

/// Codex asks about input only to a terminal that has left the sandbox.
fn types_into_a_terminal(story: Story, text: String) -> Story {
    let terminal = json!({ "cmd": "head -n1 | xargs touch", "tty": true, "yield_time_ms": 250,
        "sandbox_permissions": "require_escalated" });
    story.calls_raw("exec_command", terminal).then(move |story, so_far| {
        let id = so_far.answer().split("session ID ").nth(1).and_then(|rest| rest.split_whitespace().next());
        let id: u64 = id.expect("the terminal has started").parse().unwrap();
        story.calls_raw("write_stdin", json!({ "session_id": id, "chars": text, "yield_time_ms": 30_000 }))
    })
}
