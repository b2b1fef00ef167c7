#!/bin/sh
# Installs or removes hermes-relay, or its `hermes` alias. A release publishes this file three times, as
# install.sh, uninstall.sh and hermes-alias.sh, with these three lines filled in.
action=''
default_repository=''
public_key=''

# In a checkout: sh setup.sh install | uninstall [--purge] [--service] | alias [enable|disable|status]
set -eu

state=$HOME/.hermes
folder=${HERMES_RELAY_INSTALL_DIR:-$state/bin}
program=$folder/hermes-relay

say() { printf '%s\n' "$@"; }

fail() {
    printf 'error: %s\n' "$1" >&2
    shift
    for line; do printf '  %s\n' "$line" >&2; done
    exit 1
}

install_release() {
    [ $# -eq 0 ] || fail "install takes no arguments, and got: $*" 'Its settings are HERMES_RELAY_* variables.'
    case ${HERMES_RELAY_HERMES_ALIAS:-enable} in
    enable | disable) ;;
    *) fail 'HERMES_RELAY_HERMES_ALIAS must be enable or disable' ;;
    esac
    repository=${HERMES_RELAY_REPO:-$default_repository}
    [ -n "$repository" ] || fail 'this script names no release repository' \
        'Set HERMES_RELAY_REPO=owner/name, or build from source: cargo install --locked --path cli'
    site=${HERMES_RELAY_RELEASE_SERVER:-https://github.com}
    api=${HERMES_RELAY_RELEASE_SERVER:+$site/api/v3}
    asset=$(asset_name)

    work=$(mkdir -p "$folder" && mktemp -d "$folder/.install.XXXXXX") ||
        fail "cannot write in $folder" 'Set HERMES_RELAY_INSTALL_DIR to a folder of your own.'
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT TERM

    tag=${HERMES_RELAY_VERSION:-latest}
    [ "$tag" != latest ] || tag=$(latest_tag)
    say "Installing $tag from $repository"
    for name in SHA256SUMS.txt SHA256SUMS.txt.minisig "$asset"; do
        download "$site/$repository/releases/download/$tag/$name" "$work/$name"
    done
    verify
    chmod 755 "$work/$asset"
    version=$("$work/$asset" --version </dev/null) || fail "$asset does not run on this machine" 'Nothing was changed.'
    mv -f "$work/$asset" "$program"
    say "Installed $version as $program"

    [ -z "${HERMES_RELAY_HERMES_ALIAS:-}" ] || change_alias "$HERMES_RELAY_HERMES_ALIAS"
    case :$PATH: in
    *:"$folder":*) ;;
    *) say "It is not on your PATH. Add this to your shell's profile:" "  export PATH=\"$folder:\$PATH\"" ;;
    esac
    [ ! -e "$program-tray" ] || say 'To bring the tray to this version: hermes-relay ui install'
    [ "$(uname -s)" != Darwin ] || say "If macOS refuses to run it: xattr -dr com.apple.quarantine \"$program\""
    say 'Try it: hermes-relay demo'
}

asset_name() {
    case $(uname -sm) in
    'Linux x86_64') say hermes-relay-linux-x64 ;;
    'Linux aarch64') say hermes-relay-linux-arm64 ;;
    'Darwin x86_64') say hermes-relay-darwin-x64 ;;
    'Darwin arm64') say hermes-relay-darwin-arm64 ;;
    *) fail "there is no build for $(uname -sm)" 'On Windows, use install.ps1. Elsewhere, build from source.' ;;
    esac
}

download() {
    curl --fail --silent --show-error --location --proto-redir =https --output "$2" "$1" </dev/null ||
        fail "cannot download $1" 'Nothing was changed. Check the version, the repository and your connection.'
}

latest_tag() {
    page=1
    : >"$work/tags"
    while [ "$page" -le 50 ]; do
        download "${api:-https://api.github.com}/repos/$repository/releases?per_page=100&page=$page" "$work/page"
        # A quote inside a JSON string is escaped, so release notes cannot pose as a tag.
        grep -o '[^\\]"tag_name": *"[^"]*"' "$work/page" | cut -d '"' -f 4 >"$work/found"
        cat "$work/found" >>"$work/tags"
        [ "$(wc -l <"$work/found")" -ge 100 ] || break
        page=$((page + 1))
    done
    highest desktop-v || highest cli-v || fail "$repository has no release of this client"
}

# Gives each tag a key that sorts as SemVer does: numbers by value and before words, a release after its prereleases.
highest() {
    grep -E "^$1[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?\$" "$work/tags" | awk -v prefix="$1" '{
        version = substr($0, length(prefix) + 1)
        dash = index(version, "-")
        split(dash ? substr(version, 1, dash - 1) : version, core, ".")
        key = sprintf("%010d%010d%010d%d", core[1], core[2], core[3], !dash)
        count = dash ? split(substr(version, dash + 1), part, ".") : 0
        for (i = 1; i <= count; i++) key = key "!" (part[i] ~ /^[0-9]+$/ ? sprintf("0%010d", part[i]) : "1" part[i])
        print key, $0
    }' | LC_ALL=C sort | tail -n 1 | cut -d ' ' -f 2 | grep .
}

verify() {
    grep -qxF "trusted comment: hermes-relay $tag" "$work/SHA256SUMS.txt.minisig" ||
        fail "the signature is not for $tag of this client" 'Nothing was changed.'
    if [ -n "$public_key" ] && [ "$repository" = "$default_repository" ] && command -v minisign >/dev/null; then
        minisign -Vqm "$work/SHA256SUMS.txt" -P "$public_key" || fail 'the signature is wrong' 'Nothing was changed.'
        say 'The signature is good'
    else
        say "The signature was not checked: that needs minisign, and this script's own repository"
    fi
    case $(uname -s) in
    Darwin) actual=$(shasum -a 256 <"$work/$asset") ;;
    *) actual=$(sha256sum <"$work/$asset") ;;
    esac
    grep -qiE "^${actual%% *} +\*?${asset}[[:space:]]*\$" "$work/SHA256SUMS.txt" ||
        fail "$asset does not match SHA256SUMS.txt" 'Nothing was changed. Try again; the download may be damaged.'
    say 'The checksum is good'
}

uninstall() {
    purge=${HERMES_RELAY_UNINSTALL_PURGE:-}
    service=${HERMES_RELAY_UNINSTALL_SERVICE:-}
    for flag; do
        case $flag in
        --purge) purge=1 ;;
        --service) service=1 ;;
        *) fail "unknown option: $flag" 'The options are --purge and --service.' ;;
        esac
    done

    # The TypeScript client has the same name, and would send any words but `help` to the agent.
    if "$program" help setup </dev/null 2>/dev/null | grep -q removing; then
        "$program" setup removing </dev/null || fail 'nothing was removed'
    fi
    [ "$(alias_state)" != enabled ] || change_alias disable
    if [ -e "$program" ]; then
        rm -f "$program" "$program-tray" || fail "cannot remove $program"
        say "Removed $program"
    else
        say "There is no $program"
    fi
    rmdir "$state/bin" 2>/dev/null || true

    case $purge in
    1 | true | yes)
        purge_file "$state/remote-sessions.json"
        purge_file "$state/relay-client/refresh-tokens.json"
        rm -f "$state"/relay-client/seats/*.json*
        say 'Removed every pairing. That also signs out the other Hermes-Relay tools that shared them.' \
            'Each relay lists this device until its session expires or is revoked there.'
        ;;
    *) say "Your pairings are kept in $state. To remove them too, use --purge." ;;
    esac
    case $service in
    1 | true | yes)
        say 'To remove a service that you made by hand:' \
            '  Linux: systemctl --user disable --now NAME, and delete ~/.config/systemd/user/NAME.service' \
            '  macOS: launchctl unload ~/Library/LaunchAgents/NAME.plist, and delete that file'
        ;;
    esac
}

# The client writes through a link, so the credentials are at its far end.
purge_file() {
    [ ! -L "$1" ] || [ ! -f "$1" ] || : >"$1"
    # A write that was cut short leaves a copy: ours ends in .tmp, and the TypeScript client's goes on after that.
    rm -f "$1" "$1".*.tmp "$1".tmp-*
}

alias_state() {
    if [ -L "$folder/hermes" ] && [ "$(basename "$(readlink "$folder/hermes")")" = hermes-relay ]; then
        say enabled
    elif [ -L "$folder/hermes" ] || [ -e "$folder/hermes" ]; then
        say foreign
    else
        say disabled
    fi
}

change_alias() {
    case ${1:-status}:$(alias_state) in
    enable:foreign) fail "$folder/hermes is another program, and was left alone" 'Use the name hermes-relay.' ;;
    disable:foreign | status:foreign) say "$folder/hermes is another program, and was left alone" ;;
    enable:enabled | status:enabled) say 'The hermes alias is enabled' ;;
    disable:disabled | status:disabled) say 'The hermes alias is disabled' ;;
    enable:disabled)
        [ -x "$program" ] || fail "there is no $program" 'Install it first, or set HERMES_RELAY_INSTALL_DIR.'
        other=$(command -v hermes) && say "There is another hermes at $other. The one that is first on your PATH will run."
        ln -s hermes-relay "$folder/hermes"
        say 'The hermes alias is enabled'
        ;;
    disable:enabled)
        rm "$folder/hermes"
        say 'The hermes alias is disabled'
        ;;
    *) fail "unknown mode: $1" 'The modes are enable, disable and status.' ;;
    esac
}

# Last, so that a download that is cut short does nothing.
main() {
    [ -n "$action" ] || { action=${1:-} && shift $(($# > 0)); }
    case $action in
    install) install_release "$@" ;;
    uninstall) uninstall "$@" ;;
    alias) change_alias "${1:-${HERMES_RELAY_HERMES_ALIAS:-status}}" ;;
    *) fail 'say what to do: install, uninstall or alias' ;;
    esac
}
main "$@"
