"""Does jobs at once through the Python SDK, and prints their answers on one line."""

import asyncio
import os
import sys

from openai_codex import ApprovalMode, AsyncCodex, CodexConfig, Sandbox


async def job(codex: AsyncCodex) -> str:
    thread = await codex.thread_start(cwd=os.getcwd(), sandbox=Sandbox.read_only, approval_mode=ApprovalMode.deny_all)
    return (await thread.run("Do the job.")).final_response or ""


async def main(count: int) -> None:
    async with AsyncCodex(CodexConfig(codex_bin=os.environ["CODEX_BIN"])) as codex:
        print("".join(await asyncio.gather(*(job(codex) for _ in range(count)))), flush=True)


asyncio.run(main(int(sys.argv[1])))
