// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use super::*;

methods! {
    "command/exec": CommandExecParams => CommandExecResponse,
    "command/exec/resize": CommandExecResizeParams => CommandExecResizeResponse,
    "command/exec/terminate": CommandExecTerminateParams => CommandExecTerminateResponse,
    "command/exec/write": CommandExecWriteParams => CommandExecWriteResponse,
    "fs/copy": FsCopyParams => FsCopyResponse,
    "fs/createDirectory": FsCreateDirectoryParams => FsCreateDirectoryResponse,
    "fs/getMetadata": FsGetMetadataParams => FsGetMetadataResponse,
    "fs/readDirectory": FsReadDirectoryParams => FsReadDirectoryResponse,
    "fs/readFile": FsReadFileParams => FsReadFileResponse,
    "fs/remove": FsRemoveParams => FsRemoveResponse,
    "fs/unwatch": FsUnwatchParams => FsUnwatchResponse,
    "fs/watch": FsWatchParams => FsWatchResponse,
    "fs/writeFile": FsWriteFileParams => FsWriteFileResponse,
    "fuzzyFileSearch": FuzzyFileSearchParams => FuzzyFileSearchResponse,
    "windowsSandbox/readiness": WindowsSandboxReadinessParams => WindowsSandboxReadinessResponse,
    "windowsSandbox/setupStart": WindowsSandboxSetupStartParams => WindowsSandboxSetupStartResponse,
}

record! {
    /// The params of `command/exec/outputDelta`.
    CommandExecOutputDeltaNotification {
        cap_reached: bool = "capReached" Defaulted,
        delta_base64: String = "deltaBase64" Required,
        process_id: String = "processId" Required,
        stream: CommandExecOutputStream = "stream" Required,
    }
}

names! {
    CommandExecOutputStream {
        Stdout = "stdout",
        Stderr = "stderr",
    }
}

record! {
    /// The params of `command/exec`, which is answered with [`CommandExecResponse`].
    CommandExecParams {
        command: Vec<String> = "command" Required,
        cwd: Option<String> = "cwd" Optional,
        disable_output_cap: Option<bool> = "disableOutputCap" Optional,
        disable_timeout: Option<bool> = "disableTimeout" Optional,
        env: Option<BTreeMap<String, Option<String>>> = "env" Optional,
        output_bytes_cap: Option<i64> = "outputBytesCap" Optional,
        permission_profile: Option<String> = "permissionProfile" Optional,
        process_id: Option<String> = "processId" Optional,
        sandbox_policy: Option<SandboxPolicy> = "sandboxPolicy" Optional,
        size: Option<CommandExecTerminalSize> = "size" Optional,
        stream_stdin: Option<bool> = "streamStdin" Optional,
        stream_stdout_stderr: Option<bool> = "streamStdoutStderr" Optional,
        timeout_ms: Option<i64> = "timeoutMs" Optional,
        tty: Option<bool> = "tty" Optional,
    }
    secrets("env")
    new(command: Vec<String>)
}

record! {
    /// The params of `command/exec/resize`, which is answered with [`CommandExecResizeResponse`].
    CommandExecResizeParams {
        process_id: String = "processId" Required,
        size: CommandExecTerminalSize = "size" Required,
    }
    new(process_id: impl Into<String>, size: CommandExecTerminalSize)
}

record! {
    /// The reply to `command/exec/resize`.
    CommandExecResizeResponse {}
}

record! {
    /// The reply to `command/exec`.
    CommandExecResponse {
        exit_code: i64 = "exitCode" Required,
        stderr: String = "stderr" Required,
        stdout: String = "stdout" Required,
    }
}

record! {
    CommandExecTerminalSize {
        cols: i64 = "cols" Required,
        rows: i64 = "rows" Required,
    }
    new(cols: i64, rows: i64)
}

record! {
    /// The params of `command/exec/terminate`, which is answered with [`CommandExecTerminateResponse`].
    CommandExecTerminateParams {
        process_id: String = "processId" Required,
    }
    new(process_id: impl Into<String>)
}

record! {
    /// The reply to `command/exec/terminate`.
    CommandExecTerminateResponse {}
}

record! {
    /// The params of `command/exec/write`, which is answered with [`CommandExecWriteResponse`].
    CommandExecWriteParams {
        close_stdin: Option<bool> = "closeStdin" Optional,
        delta_base64: Option<String> = "deltaBase64" Optional,
        process_id: String = "processId" Required,
    }
    new(process_id: impl Into<String>)
}

record! {
    /// The reply to `command/exec/write`.
    CommandExecWriteResponse {}
}

record! {
    /// The params of `fs/changed`.
    FsChangedNotification {
        changed_paths: Vec<PathBuf> = "changedPaths" Required,
        watch_id: String = "watchId" Required,
    }
}

record! {
    /// The params of `fs/copy`, which is answered with [`FsCopyResponse`].
    FsCopyParams {
        destination_path: PathBuf = "destinationPath" Required,
        recursive: Option<bool> = "recursive" Optional,
        source_path: PathBuf = "sourcePath" Required,
    }
    new(destination_path: impl Into<PathBuf>, source_path: impl Into<PathBuf>)
}

record! {
    /// The reply to `fs/copy`.
    FsCopyResponse {}
}

record! {
    /// The params of `fs/createDirectory`, which is answered with [`FsCreateDirectoryResponse`].
    FsCreateDirectoryParams {
        path: PathBuf = "path" Required,
        recursive: Option<bool> = "recursive" Optional,
    }
    new(path: impl Into<PathBuf>)
}

record! {
    /// The reply to `fs/createDirectory`.
    FsCreateDirectoryResponse {}
}

record! {
    /// The params of `fs/getMetadata`, which is answered with [`FsGetMetadataResponse`].
    FsGetMetadataParams {
        path: PathBuf = "path" Required,
    }
    new(path: impl Into<PathBuf>)
}

record! {
    /// The reply to `fs/getMetadata`.
    FsGetMetadataResponse {
        created_at_ms: i64 = "createdAtMs" Defaulted,
        is_directory: bool = "isDirectory" Defaulted,
        is_file: bool = "isFile" Defaulted,
        is_symlink: bool = "isSymlink" Defaulted,
        modified_at_ms: i64 = "modifiedAtMs" Defaulted,
        size_bytes: Option<i64> = "sizeBytes" Optional,
    }
}

record! {
    FsReadDirectoryEntry {
        file_name: String = "fileName" Required,
        is_directory: bool = "isDirectory" Defaulted,
        is_file: bool = "isFile" Defaulted,
    }
}

record! {
    /// The params of `fs/readDirectory`, which is answered with [`FsReadDirectoryResponse`].
    FsReadDirectoryParams {
        path: PathBuf = "path" Required,
    }
    new(path: impl Into<PathBuf>)
}

record! {
    /// The reply to `fs/readDirectory`.
    FsReadDirectoryResponse {
        entries: Vec<FsReadDirectoryEntry> = "entries" Defaulted,
    }
}

record! {
    /// The params of `fs/readFile`, which is answered with [`FsReadFileResponse`].
    FsReadFileParams {
        path: PathBuf = "path" Required,
    }
    new(path: impl Into<PathBuf>)
}

record! {
    /// The reply to `fs/readFile`.
    FsReadFileResponse {
        data_base64: String = "dataBase64" Required,
    }
}

record! {
    /// The params of `fs/remove`, which is answered with [`FsRemoveResponse`].
    FsRemoveParams {
        force: Option<bool> = "force" Optional,
        path: PathBuf = "path" Required,
        recursive: Option<bool> = "recursive" Optional,
    }
    new(path: impl Into<PathBuf>)
}

record! {
    /// The reply to `fs/remove`.
    FsRemoveResponse {}
}

record! {
    /// The params of `fs/unwatch`, which is answered with [`FsUnwatchResponse`].
    FsUnwatchParams {
        watch_id: String = "watchId" Required,
    }
    new(watch_id: impl Into<String>)
}

record! {
    /// The reply to `fs/unwatch`.
    FsUnwatchResponse {}
}

record! {
    /// The params of `fs/watch`, which is answered with [`FsWatchResponse`].
    FsWatchParams {
        path: PathBuf = "path" Required,
        watch_id: String = "watchId" Required,
    }
    new(path: impl Into<PathBuf>, watch_id: impl Into<String>)
}

record! {
    /// The reply to `fs/watch`.
    FsWatchResponse {
        path: PathBuf = "path" Required,
    }
}

record! {
    /// The params of `fs/writeFile`, which is answered with [`FsWriteFileResponse`].
    FsWriteFileParams {
        data_base64: String = "dataBase64" Required,
        path: PathBuf = "path" Required,
    }
    new(data_base64: impl Into<String>, path: impl Into<PathBuf>)
}

record! {
    /// The reply to `fs/writeFile`.
    FsWriteFileResponse {}
}

names! {
    FuzzyFileSearchMatchType {
        File = "file",
        Directory = "directory",
    }
}

record! {
    /// The params of `fuzzyFileSearch`, which is answered with [`FuzzyFileSearchResponse`].
    FuzzyFileSearchParams {
        cancellation_token: Option<String> = "cancellationToken" Optional,
        query: String = "query" Required,
        roots: Vec<String> = "roots" Required,
    }
    secrets("cancellationToken")
    new(query: impl Into<String>, roots: Vec<String>)
}

record! {
    /// The reply to `fuzzyFileSearch`.
    FuzzyFileSearchResponse {
        files: Vec<FuzzyFileSearchResult> = "files" Required,
    }
}

record! {
    FuzzyFileSearchResult {
        file_name: String = "file_name" Required,
        indices: Option<Vec<i64>> = "indices" Optional,
        match_type: FuzzyFileSearchMatchType = "match_type" Required,
        path: String = "path" Required,
        root: String = "root" Required,
        score: i64 = "score" Required,
    }
}

record! {
    /// The params of `fuzzyFileSearch/sessionCompleted`.
    FuzzyFileSearchSessionCompletedNotification {
        session_id: String = "sessionId" Required,
    }
}

record! {
    /// The params of `fuzzyFileSearch/sessionUpdated`.
    FuzzyFileSearchSessionUpdatedNotification {
        files: Vec<FuzzyFileSearchResult> = "files" Required,
        query: String = "query" Required,
        session_id: String = "sessionId" Required,
    }
}

record! {
    /// The params of `process/exited`.
    ProcessExitedNotification {
        exit_code: i64 = "exitCode" Required,
        output_drain_timed_out: Option<bool> = "outputDrainTimedOut" Optional,
        process_handle: String = "processHandle" Required,
        stderr: String = "stderr" Required,
        stderr_cap_reached: bool = "stderrCapReached" Defaulted,
        stdout: String = "stdout" Required,
        stdout_cap_reached: bool = "stdoutCapReached" Defaulted,
    }
}

record! {
    /// The params of `process/outputDelta`.
    ProcessOutputDeltaNotification {
        cap_reached: bool = "capReached" Defaulted,
        delta_base64: String = "deltaBase64" Required,
        process_handle: String = "processHandle" Required,
        stream: ProcessOutputStream = "stream" Required,
    }
}

names! {
    ProcessOutputStream {
        Stdout = "stdout",
        Stderr = "stderr",
    }
}

names! {
    WindowsSandboxReadiness {
        Ready = "ready",
        NotConfigured = "notConfigured",
        UpdateRequired = "updateRequired",
    }
}

record! {
    /// The params of `windowsSandbox/readiness`, which is answered with [`WindowsSandboxReadinessResponse`].
    WindowsSandboxReadinessParams {}
    null_when_empty(true)
    new()
}

record! {
    /// The reply to `windowsSandbox/readiness`.
    WindowsSandboxReadinessResponse {
        status: WindowsSandboxReadiness = "status" Required,
    }
}

record! {
    /// The params of `windowsSandbox/setupCompleted`.
    WindowsSandboxSetupCompletedNotification {
        error: Option<String> = "error" Optional,
        mode: WindowsSandboxSetupMode = "mode" Required,
        success: bool = "success" Required,
    }
}

names! {
    WindowsSandboxSetupMode {
        Elevated = "elevated",
        Unelevated = "unelevated",
    }
}

record! {
    /// The params of `windowsSandbox/setupStart`, which is answered with [`WindowsSandboxSetupStartResponse`].
    WindowsSandboxSetupStartParams {
        cwd: Option<PathBuf> = "cwd" Optional,
        mode: WindowsSandboxSetupMode = "mode" Required,
    }
    new(mode: WindowsSandboxSetupMode)
}

record! {
    /// The reply to `windowsSandbox/setupStart`.
    WindowsSandboxSetupStartResponse {
        started: bool = "started" Required,
    }
}

record! {
    /// The params of `windows/worldWritableWarning`.
    WindowsWorldWritableWarningNotification {
        extra_count: i64 = "extraCount" Required,
        failed_scan: bool = "failedScan" Defaulted,
        sample_paths: Vec<String> = "samplePaths" Required,
    }
}
