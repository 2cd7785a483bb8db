//! Where common tools keep credentials, on Linux, macOS and Windows.
//!
//! A place starts with `~`, a variable or `/`. All systems share the table, since what doesn't exist is skipped. Where
//! a folder also holds programs or caches, only its secret files are named.

/// Always hidden.
#[rustfmt::skip]
pub(super) const CREDENTIALS: &[&str] = &[
    // SSH and GnuPG, with their agents' sockets.
    "~/.ssh", "$SSH_AUTH_SOCK", "~/.gnupg", "$GNUPGHOME", "$APPDATA/gnupg", "$LOCALAPPDATA/gnupg",
    "$XDG_RUNTIME_DIR/gnupg", "$XDG_RUNTIME_DIR/ssh-agent.socket", "$XDG_RUNTIME_DIR/openssh_agent",
    "$XDG_RUNTIME_DIR/gcr", "/etc/ssh/ssh_host_rsa_key", "/etc/ssh/ssh_host_ecdsa_key", "/etc/ssh/ssh_host_ed25519_key",
    // AWS.
    "~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_CONFIG_FILE", "$AWS_LOGIN_CACHE_DIRECTORY", "~/.awsvault",
    "$AWS_VAULT_FILE_DIR",
    // Azure. `~/.azure` also holds Bicep and extensions.
    "~/.azure/msal_token_cache.json", "~/.azure/msal_token_cache.bin", "~/.azure/accessTokens.json",
    "~/.azure/service_principal_entries.json", "~/.azure/service_principal_entries.bin", "~/.azure/config",
    "~/.azure/AzureRmContext.json", "~/.azure/keystore.cache", "~/.azure/azuredevops/personalAccessTokens",
    "$AZURE_CONFIG_DIR/msal_token_cache.json", "$AZURE_CONFIG_DIR/msal_token_cache.bin",
    "$AZURE_CONFIG_DIR/service_principal_entries.json", "$AZURE_CONFIG_DIR/service_principal_entries.bin",
    "$AZURE_CONFIG_DIR/accessTokens.json", "$AZURE_CONFIG_DIR/config", "$AZURE_CLIENT_CERTIFICATE_PATH",
    "$ARM_CLIENT_CERTIFICATE_PATH", "~/.azd/auth", "$AZD_CONFIG_DIR/auth", "~/.IdentityService",
    "$LOCALAPPDATA/.IdentityService",
    // Google Cloud and Firebase.
    "$XDG_CONFIG_HOME/gcloud", "$APPDATA/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS",
    "$CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", "$CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "$GOOGLE_GHA_CREDS_PATH", "~/.boto",
    "$BOTO_CONFIG", "$BOTO_PATH", "~/.gsutil", "$XDG_CONFIG_HOME/configstore/firebase-tools.json",
    "$XDG_CONFIG_HOME/firebase",
    // Other clouds.
    "~/.oci", "$OCI_CLI_CONFIG_FILE", "$OCI_CONFIG_FILE", "$OCI_CLI_KEY_FILE", "$OCI_CLI_SECURITY_TOKEN_FILE",
    "$XDG_CONFIG_HOME/doctl", "~/Library/Application Support/doctl", "$APPDATA/doctl", "$XDG_CONFIG_HOME/hcloud",
    "$APPDATA/hcloud", "$HCLOUD_CONFIG", "$XDG_CONFIG_HOME/linode-cli", "$XDG_CONFIG_HOME/scw", "$SCW_CONFIG_PATH",
    "~/.aliyun/config.json", "~/.bluemix/config.json", "$XDG_CONFIG_HOME/openstack", "$OS_CLIENT_CONFIG_FILE",
    "~/.cf/config.json", "$CF_HOME/.cf/config.json",
    // Hosting. Heroku uses netrc, below.
    "~/.wrangler/config", "$XDG_CONFIG_HOME/.wrangler/config", "~/Library/Preferences/.wrangler/config",
    "$APPDATA/xdg.config/.wrangler/config", "~/.cloudflared", "$TUNNEL_ORIGIN_CERT", "$TUNNEL_CRED_FILE",
    "~/.fly/config.yml", "$FLY_CONFIG_DIR/config.yml", "$XDG_DATA_HOME/com.vercel.cli/auth.json",
    "~/Library/Application Support/com.vercel.cli/auth.json", "$APPDATA/xdg.data/com.vercel.cli/auth.json",
    "$APPDATA/com.vercel.cli/Data/auth.json", "~/.netlify/config.json", "$XDG_CONFIG_HOME/netlify/config.json",
    "~/Library/Preferences/netlify/config.json", "$APPDATA/netlify/Config/config.json", "~/.railway/config.json",
    "~/.supabase/access-token", "$XDG_CONFIG_HOME/stripe", "~/.sentryclirc", "$XDG_CONFIG_HOME/ngrok",
    "~/Library/Application Support/ngrok", "$LOCALAPPDATA/ngrok/ngrok.yml",
    // Container registries. `~/.docker` also holds plugins.
    "~/.docker/config.json", "$DOCKER_CONFIG/config.json", "~/.dockercfg", "~/.docker/key.pem",
    "$DOCKER_CERT_PATH/key.pem", "~/.docker/contexts/tls", "$DOCKER_CONFIG/contexts/tls", "~/.docker/trust/private",
    "~/.docker/machine", "$XDG_RUNTIME_DIR/containers/auth.json", "$XDG_CONFIG_HOME/containers/auth.json",
    "$REGISTRY_AUTH_FILE", "$XDG_DATA_HOME/containers/podman/machine/machine",
    // Clusters.
    "~/.kube", "$KUBECONFIG", "~/.minikube/profiles", "~/.minikube/certs", "~/.minikube/ca.key",
    "/etc/kubernetes/admin.conf", "/etc/rancher/k3s/k3s.yaml", "~/.talos/config", "$TALOSCONFIG",
    "$XDG_CONFIG_HOME/argocd", "~/.tsh", "$XDG_CONFIG_HOME/helm", "~/Library/Preferences/helm",
    "$APPDATA/helm/registry", "$APPDATA/helm/repositories.yaml", "$HELM_CONFIG_HOME/registry",
    "$HELM_CONFIG_HOME/repositories.yaml", "$HELM_REGISTRY_CONFIG", "$HELM_REPOSITORY_CONFIG",
    // Workload identity and mounted secrets.
    "/run/secrets", "/var/run/secrets", "/run/credentials", "$CREDENTIALS_DIRECTORY", "$AWS_WEB_IDENTITY_TOKEN_FILE",
    "$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "$AZURE_FEDERATED_TOKEN_FILE", "$ARM_OIDC_TOKEN_FILE_PATH",
    "$ALIBABA_CLOUD_OIDC_TOKEN_FILE",
    // Infrastructure as code.
    "~/.terraform.d/credentials.tfrc.json", "$APPDATA/terraform.d/credentials.tfrc.json", "~/.terraformrc",
    "$APPDATA/terraform.rc", "$TF_CLI_CONFIG_FILE", "~/.tofurc", "$APPDATA/tofu.rc", "$XDG_CONFIG_HOME/opentofu/tofurc",
    "$XDG_CONFIG_HOME/opentofu/credentials.tfrc.json", "~/.pulumi/credentials.json", "$PULUMI_HOME/credentials.json",
    "$PULUMI_CREDENTIALS_PATH/credentials.json", "$PULUMI_CONFIG_PASSPHRASE_FILE", "~/.ansible/galaxy_token",
    "$ANSIBLE_VAULT_PASSWORD_FILE",
    // Secret stores and keys.
    "~/.vault-token", "$VAULT_CLIENT_KEY", "$CONSUL_HTTP_TOKEN_FILE", "~/.doppler", "$XDG_CONFIG_HOME/sops/age",
    "~/Library/Application Support/sops/age", "$APPDATA/sops/age", "$SOPS_AGE_KEY_FILE",
    "$SOPS_AGE_SSH_PRIVATE_KEY_FILE", "$XDG_CONFIG_HOME/age",
    // Object storage and backups.
    "$XDG_CONFIG_HOME/rclone", "~/.rclone.conf", "$APPDATA/rclone/rclone.conf", "$RCLONE_CONFIG", "~/.s3cfg",
    "$APPDATA/s3cmd.ini", "$S3CMD_CONFIG", "~/.passwd-s3fs", "~/.mc/config.json", "$RESTIC_PASSWORD_FILE",
    // JavaScript registries.
    "~/.npmrc", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig", "$XDG_CONFIG_HOME/pnpm/auth.ini",
    "~/Library/Preferences/pnpm/auth.ini", "$LOCALAPPDATA/pnpm/config/auth.ini", "$PNPM_CONFIG_HOME/auth.ini",
    // Python registries.
    "~/.pypirc", "$XDG_DATA_HOME/uv/credentials", "$APPDATA/uv/credentials", "$APPDATA/uv/data/credentials",
    "$UV_CREDENTIALS_DIR", "$XDG_CONFIG_HOME/pypoetry/auth.toml", "~/Library/Application Support/pypoetry/auth.toml",
    "~/Library/Preferences/pypoetry/auth.toml", "$APPDATA/pypoetry/auth.toml", "$POETRY_CONFIG_DIR/auth.toml",
    "$POETRY_HOME/auth.toml", "~/.continuum/anaconda-client/tokens", "$XDG_CONFIG_HOME/binstar",
    "~/Library/Application Support/binstar", "$LOCALAPPDATA/ContinuumIO/binstar", "~/.anaconda/keyring",
    "~/.mamba/auth", "~/.rattler/credentials.json", "$RATTLER_AUTH_FILE",
    // Rust and Ruby registries.
    "$CARGO_HOME/credentials.toml", "$CARGO_HOME/credentials", "~/.gem/credentials", "$XDG_DATA_HOME/gem/credentials",
    // JVM registries.
    "~/.m2/settings-security.xml", "~/.m2/settings-security4.xml", "~/.sbt/.credentials", "~/.ivy2/.credentials",
    "~/.sbt/sonatype_credentials", "~/.sbt/sonatype_central_credentials", "$SBT_CREDENTIALS",
    "$XDG_CONFIG_HOME/coursier/credentials.properties", "~/Library/Application Support/Coursier/credentials.properties",
    "~/.lein/credentials.clj.gpg",
    // .NET, PHP, Elixir and Dart registries.
    "$XDG_DATA_HOME/MicrosoftCredentialProvider", "$LOCALAPPDATA/MicrosoftCredentialProvider",
    "~/.microsoft/usersecrets", "$APPDATA/Microsoft/UserSecrets", "~/.composer/auth.json",
    "$XDG_CONFIG_HOME/composer/auth.json", "$APPDATA/Composer/auth.json", "$COMPOSER_HOME/auth.json",
    "~/.hex/hex.config", "$HEX_HOME/hex.config", "$XDG_CONFIG_HOME/hex/hex.config",
    "$XDG_CONFIG_HOME/rebar3/hex.config", "$XDG_CONFIG_HOME/dart/pub-credentials.json",
    "$XDG_CONFIG_HOME/dart/pub-tokens.json", "~/Library/Application Support/dart/pub-credentials.json",
    "~/Library/Application Support/dart/pub-tokens.json", "$APPDATA/dart/pub-credentials.json",
    "$APPDATA/dart/pub-tokens.json", "~/.pub-cache/credentials.json", "$PUB_CACHE/credentials.json",
    // Model and data hubs.
    "$XDG_CACHE_HOME/huggingface/token", "$XDG_CACHE_HOME/huggingface/stored_tokens", "$HF_HOME/token",
    "$HF_HOME/stored_tokens", "$HF_TOKEN_PATH", "~/.huggingface/token", "~/.kaggle", "$XDG_CONFIG_HOME/kaggle",
    "$KAGGLE_CONFIG_DIR/kaggle.json",
    // Git and forges.
    "~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials", "~/.git-credential-cache",
    "$XDG_CACHE_HOME/git/credential", "~/.gcm/store", "~/.gcm/dpapi_store", "$GCM_PLAINTEXT_STORE_PATH", "~/.netrc",
    "~/_netrc", "~/.netrc.gpg", "$NETRC", "~/.authinfo", "~/.authinfo.gpg", "~/.subversion/auth",
    "$APPDATA/Subversion/auth", "$XDG_CONFIG_HOME/gh", "$APPDATA/GitHub CLI", "$GH_CONFIG_DIR",
    "$XDG_CONFIG_HOME/glab-cli/config.yml", "~/Library/Application Support/glab-cli/config.yml",
    "$LOCALAPPDATA/glab-cli/config.yml", "$GLAB_CONFIG_DIR/config.yml", "$XDG_CONFIG_HOME/hub", "$HUB_CONFIG",
    "$XDG_CONFIG_HOME/tea/config.yml",
    // Databases.
    "~/.pgpass", "$PGPASSFILE", "~/.pg_service.conf", "$PGSERVICEFILE", "~/.postgresql/postgresql.key", "$PGSSLKEY",
    "$APPDATA/postgresql", "~/.my.cnf", "~/.mylogin.cnf", "$APPDATA/MySQL/.mylogin.cnf", "$MYSQL_TEST_LOGIN_FILE",
    "~/.mongodb/mongosh", "$APPDATA/mongodb/mongosh", "~/.cassandra/credentials", "~/.cassandra/cqlshrc",
    "~/.snowsql/config", "~/.snowflake/connections.toml", "~/.snowflake/config.toml",
    "$SNOWFLAKE_HOME/connections.toml", "$SNOWFLAKE_HOME/config.toml", "$XDG_CONFIG_HOME/snowflake", "~/.databrickscfg",
    "$DATABRICKS_CONFIG_FILE", "~/.databricks/token-cache.json", "~/.dbt/profiles.yml", "~/.duckdb/stored_secrets",
    // The system's keyrings, passwords and tickets.
    "$XDG_DATA_HOME/keyrings", "$XDG_RUNTIME_DIR/keyring", "$XDG_DATA_HOME/kwalletd", "$XDG_DATA_HOME/python_keyring",
    "~/.pki/nssdb", "$XDG_DATA_HOME/pki/nssdb", "/etc/shadow", "/etc/ssl/private", "$KRB5CCNAME", "~/Library/Keychains",
    "$APPDATA/Microsoft/Credentials", "$LOCALAPPDATA/Microsoft/Credentials", "$APPDATA/Microsoft/Protect",
    "$LOCALAPPDATA/Microsoft/Vault",
    // Password managers.
    "~/.password-store", "$PASSWORD_STORE_DIR", "$XDG_DATA_HOME/gopass", "~/.passage", "~/.op", "$XDG_CONFIG_HOME/op",
    "$OP_CONFIG_DIR", "~/.1password", "$XDG_CONFIG_HOME/1Password",
    "~/Library/Group Containers/2BUA8C4S2C.com.1password", "$XDG_CONFIG_HOME/Bitwarden",
    "$XDG_CONFIG_HOME/Bitwarden CLI", "~/Library/Application Support/Bitwarden",
    "~/Library/Application Support/Bitwarden CLI", "$APPDATA/Bitwarden", "$APPDATA/Bitwarden CLI",
    "$BITWARDENCLI_APPDATA_DIR", "~/.bitwarden-ssh-agent.sock", "~/.lpass", "$XDG_DATA_HOME/lpass",
    // Browser and mail profiles on Linux.
    "~/.mozilla", "$XDG_CONFIG_HOME/mozilla", "~/.thunderbird", "$XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/chromium", "$XDG_CONFIG_HOME/microsoft-edge", "$XDG_CONFIG_HOME/BraveSoftware",
    "$XDG_CONFIG_HOME/vivaldi", "$XDG_CONFIG_HOME/opera", "~/snap/firefox/common/.mozilla",
    "~/snap/chromium/common/chromium", "~/.var/app/org.mozilla.firefox", "~/.var/app/com.google.Chrome",
    "~/.var/app/org.chromium.Chromium", "~/.var/app/com.brave.Browser",
    // On macOS.
    "~/Library/Application Support/Firefox", "~/Library/Application Support/Google/Chrome",
    "~/Library/Application Support/Chromium", "~/Library/Application Support/Microsoft Edge",
    "~/Library/Application Support/BraveSoftware", "~/Library/Application Support/Arc",
    "~/Library/Application Support/Vivaldi", "~/Library/Thunderbird", "~/Library/Safari",
    "~/Library/Containers/com.apple.Safari", "~/Library/Cookies",
    // On Windows.
    "$APPDATA/Mozilla/Firefox", "$APPDATA/Thunderbird", "$APPDATA/Opera Software",
    "$LOCALAPPDATA/Google/Chrome/User Data", "$LOCALAPPDATA/Chromium/User Data",
    "$LOCALAPPDATA/Microsoft/Edge/User Data", "$LOCALAPPDATA/BraveSoftware/Brave-Browser/User Data",
    // Shell and REPL histories.
    "$HISTFILE", "~/.bash_history", "~/.bash_sessions", "~/.zsh_history", "~/.zhistory", "~/.zsh_sessions",
    "$ZDOTDIR/.zsh_history", "~/.histfile", "~/.sh_history", "~/.ash_history", "$XDG_DATA_HOME/fish/fish_history",
    "$XDG_DATA_HOME/atuin", "$XDG_CONFIG_HOME/nushell/history.txt", "$XDG_CONFIG_HOME/nushell/history.sqlite3",
    "$XDG_DATA_HOME/powershell/PSReadLine", "$APPDATA/Microsoft/Windows/PowerShell/PSReadLine", "~/.python_history",
    "$PYTHON_HISTORY", "~/.ipython/profile_default/history.sqlite", "~/.node_repl_history", "$NODE_REPL_HISTORY",
    "~/.irb_history", "~/.Rhistory", "~/.psql_history", "$PSQL_HISTORY", "~/.mysql_history", "$MYSQL_HISTFILE",
    "~/.mariadb_history", "~/.sqlite_history", "$XDG_STATE_HOME/sqlite_history", "~/.rediscli_history",
    "$REDISCLI_HISTFILE", "~/.dbshell",
    // Other agents' logins.
    "~/.claude/.credentials.json", "~/.claude.json", "$CLAUDE_CONFIG_DIR/.credentials.json",
    "$CLAUDE_CONFIG_DIR/.claude.json", "~/Library/Application Support/Claude/claude_desktop_config.json",
    "$APPDATA/Claude/claude_desktop_config.json", "~/.gemini/oauth_creds.json", "~/.gemini/mcp-oauth-tokens.json",
    "~/.gemini/.env", "~/.qwen/oauth_creds.json", "$XDG_CONFIG_HOME/github-copilot", "$LOCALAPPDATA/github-copilot",
    "~/.copilot/config.json", "$XDG_DATA_HOME/opencode/auth.json", "$XDG_DATA_HOME/opencode/mcp-auth.json",
    "$XDG_CONFIG_HOME/cursor/auth.json", "~/.cursor/mcp.json", "$XDG_DATA_HOME/amp/secrets.json",
    "$XDG_CONFIG_HOME/goose/secrets.yaml", "~/.aider.conf.yml", "~/.aider/oauth-keys.env", "~/.continue/config.yaml",
    "~/.continue/.env", "~/.cline/data/secrets.json", "~/.mcp-auth", "$XDG_CONFIG_HOME/io.datasette.llm/keys.json",
    "~/Library/Application Support/io.datasette.llm/keys.json", "~/.ollama/id_ed25519",
    // CI runners.
    "~/actions-runner/.credentials", "~/actions-runner/.credentials_rsaparams", "/actions-runner/.credentials",
    "/actions-runner/.credentials_rsaparams", "~/.credentials", "~/.credentials_rsaparams",
    "$AGENT_HOMEDIRECTORY/.credentials", "$AGENT_HOMEDIRECTORY/.credentials_rsaparams", "~/.gitlab-runner/config.toml",
    "/etc/gitlab-runner/config.toml", "/etc/buildkite-agent/buildkite-agent.cfg",
    "~/.buildkite-agent/buildkite-agent.cfg", "$BUILDKITE_CONFIG_PATH", "~/.circleci/cli.yml", "$JENKINS_HOME/secrets",
    "$JENKINS_HOME/credentials.xml",
    // Sockets that give control of the machine, or reach its keyring.
    "$DOCKER_HOST", "$CONTAINER_HOST", "$DBUS_SESSION_BUS_ADDRESS", "/run/docker.sock", "/var/run/docker.sock",
    "$XDG_RUNTIME_DIR/docker.sock", "~/.docker/run", "~/.docker/desktop/docker.sock",
    "~/Library/Containers/com.docker.docker/Data/docker.raw.sock", "~/.colima/default/docker.sock", "~/.orbstack/run",
    "~/.rd/docker.sock", "/run/podman/podman.sock", "$XDG_RUNTIME_DIR/podman/podman.sock",
    "/run/containerd/containerd.sock", "/run/k3s/containerd/containerd.sock", "/run/crio/crio.sock",
    "/run/buildkit/buildkitd.sock", "$XDG_RUNTIME_DIR/buildkit/buildkitd.sock", "/var/snap/lxd/common/lxd/unix.socket",
    "/var/lib/incus/unix.socket", "/run/libvirt/libvirt-sock", "$XDG_RUNTIME_DIR/bus",
    "$XDG_RUNTIME_DIR/systemd/private",
];

/// Settings that seldom hold a login, and without which their tool may not start. Hidden if they show a sign of one.
#[rustfmt::skip]
pub(super) const SETTINGS_FILES: &[&str] = &[
    "~/.bashrc", "~/.bash_profile", "~/.bash_login", "~/.bash_aliases", "~/.profile", "~/.zshrc", "~/.zshenv",
    "~/.zprofile", "$ZDOTDIR/.zshrc", "$ZDOTDIR/.zshenv", "$XDG_CONFIG_HOME/fish/config.fish",
    "$XDG_CONFIG_HOME/fish/fish_variables", "~/.env", "$CARGO_HOME/config", "$CARGO_HOME/config.toml", "~/.yarnrc",
    "~/.condarc", "$XDG_CONFIG_HOME/uv/uv.toml", "/etc/pip.conf", "/etc/environment", "/etc/codex/config.toml",
    "/etc/codex/managed_config.toml", "~/.yarnrc.yml", "$XDG_CONFIG_HOME/pnpm/rc", "$XDG_CONFIG_HOME/pnpm/config.yaml",
    "~/Library/Preferences/pnpm/rc", "~/Library/Preferences/pnpm/config.yaml", "$LOCALAPPDATA/pnpm/config/rc",
    "$LOCALAPPDATA/pnpm/config/config.yaml", "$PNPM_CONFIG_HOME/config.yaml", "~/.bunfig.toml",
    "$XDG_CONFIG_HOME/.bunfig.toml", "~/.pip/pip.conf", "$XDG_CONFIG_HOME/pip/pip.conf",
    "~/Library/Application Support/pip/pip.conf", "$APPDATA/pip/pip.ini", "~/pip/pip.ini", "$PIP_CONFIG_FILE",
    "~/.bundle/config", "$BUNDLE_USER_CONFIG", "$BUNDLE_USER_HOME/config", "~/.m2/settings.xml",
    "$GRADLE_USER_HOME/gradle.properties", "~/.nuget/NuGet/NuGet.Config", "$XDG_CONFIG_HOME/NuGet/NuGet.Config",
    "$APPDATA/NuGet/NuGet.Config",
];

/// Git's settings, and the files that they usually include. They are treated alike.
#[rustfmt::skip]
pub(super) const GIT_SETTINGS: &[&str] = &[
    "~/.gitconfig", "~/.gitconfig.local", "~/.gitconfig_local", "$XDG_CONFIG_HOME/git/config",
    "$XDG_CONFIG_HOME/git/config.local", "$GIT_CONFIG_GLOBAL", "/etc/gitconfig",
];

/// Lines that show a login, in any letter case. `*` stands for any text.
#[rustfmt::skip]
pub(super) const SIGNS_OF_A_LOGIN: &[&str] = &[
    "*http*://*@*", "*token*=*", "*token:*", "*passw*=*", "*passw*:*", "*<passw*", "*passphrase*", "*secret*=*",
    "*secret:*", "*api*key*", "*_key=*", "*extraheader*", "*authorization*", "*authident*", "*_auth=*", "*_auth *",
    "bundle_*__*", "set*token*", "set*secret*", "set*passw*",
];

/// Where these variables lead when they are not set. Both places are hidden, since old files stay behind.
pub(super) const DEFAULTS: &[(&str, &str)] = &[
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_CACHE_HOME", ".cache"),
    ("CARGO_HOME", ".cargo"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("APPDATA", "AppData/Roaming"),
    ("LOCALAPPDATA", "AppData/Local"),
];
