# Reviews each pull request, from forks too. Copy it to .github/workflows/review.yml, and give the repository:
#   the secret OPENAI_API_KEY, and
#   the variables REVIEW_BOT_GIT and REVIEW_BOT_REV: where codex-agent's repository is, and a commit of it.
#
# With pull_request_target, GitHub runs this file as your own branch has it, and gives it your secrets. That is safe only
# while no step runs anything from the pull request: add no build, no cache and no local action to this job.
name: Review

on:
  pull_request_target:
    # A pull request that is moved to another base counts as edited.
    types: [opened, reopened, synchronize, edited]

permissions:
  contents: read

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      # Before the checkout, so that none of its files can configure Cargo or npm.
      - name: Install Codex and the bot
        env:
          BOT_GIT: ${{ vars.REVIEW_BOT_GIT }}
          BOT_REV: ${{ vars.REVIEW_BOT_REV }}
        run: |
          npm install --global --ignore-scripts @openai/codex@0.177.4
          rustup toolchain install 1.100.1 --profile minimal --no-self-update
          cargo +1.100.1 install --locked --debug --git "$BOT_GIT" --rev "$BOT_REV" codex-agent --example review_bot

      - name: Let Codex's sandbox use user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - name: Check the pull request out, only to be read
        uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          path: pull-request
          fetch-depth: 0
          persist-credentials: false
          allow-unsafe-pr-checkout: true

      - name: Review
        env:
          CODEX_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          BASE: refs/remotes/origin/${{ github.event.pull_request.base.ref }}
        run: review_bot pull-request "$BASE" --format github --fail-on medium --token-budget 2000000
