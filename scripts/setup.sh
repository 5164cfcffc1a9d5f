# Shared by the project's scripts, which source it from the repository's root. It installs only what is missing.

say() { printf '%s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }
have_redis() { have valkey-server || have redis-server; }

# Programs from conda-forge live in the checkout. Last on PATH, so that they shadow nothing.
tools="$PWD/.tools"
PATH="$PATH:$tools/bin"
export PATH

# apt_install PACKAGE...: fails where there is no apt, or no way to become root.
apt_install() {
  have apt-get || return 1
  if [ "$(id -u)" = 0 ]; then
    as_root=
  elif have sudo && { sudo -n true 2>/dev/null || [ -t 0 ]; }; then
    as_root=sudo
  else
    return 1
  fi
  say "Installing $* with apt"
  # One unreachable source fails the update, yet the package may come from another.
  $as_root apt-get update -qq >&2 || true
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

brew_install() {
  have brew && say "Installing $* with Homebrew" && brew install "$@" >&2
}

conda_install() {
  for conda in micromamba mamba conda; do
    have "$conda" || continue
    say "Installing $* from conda-forge into $tools"
    "$conda" create -y -q -p "$tools" --override-channels -c conda-forge "$@" >&2 && return
  done
  return 1
}

need_node() {
  have node && node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)' && return
  say "Onceguard needs Node.js 20 or later: https://nodejs.org"
  exit 1
}

# npm writes its hidden lock file last, so an install that was interrupted is repeated too.
need_packages() {
  # A linked folder belongs to another checkout, and npm ci would empty it.
  [ -L node_modules ] && return
  [ -f node_modules/.package-lock.json ] && [ -z "$(find package-lock.json -newer node_modules/.package-lock.json)" ] && return
  say "Installing npm packages"
  npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2
}

need_redis() {
  have_redis && return
  brew_install valkey || apt_install redis-server ||
    { conda_install redis-server && say "To use it outside these scripts, add $tools/bin to PATH."; } || true
  have_redis && return
  say "Could not install Redis. Run one of these, then try again:"
  say "  sudo apt-get install redis-server"
  say "  sudo dnf install valkey"
  say "  brew install valkey"
  exit 1
}

set_up() {
  need_node
  need_packages
  need_redis
}
