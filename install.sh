#!/bin/sh
# Installs Colony for this user, from this checkout. Needs Python 3.11+ and git.
set -eu

usage() {
    cat <<'END'
Usage: ./install.sh [--demo | --uninstall | --dev]

  (nothing)     install or upgrade: the colony command, and the bootstrap skill for
                Claude Code and Codex
  --demo        the same, then run `colony demo`
  --uninstall   remove what this script installed; plans and branches stay
  --dev         only make .venv in this checkout, with the tools that the tests need
END
}

source=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}/colony
venv=$data/venv
link=$HOME/.local/bin/colony
skill=skills/colony-bootstrap/SKILL.md
# One line for each file written outside $data: its checksum, a space, its path.
written=$data/written

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

find_python() {
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "Colony needs Python 3.11 or newer." "Install it, then run this again."
}

# Debian and Ubuntu ship Python without ensurepip. Pip runs from its own wheel, so fetch that from
# the index that the user has configured, or else fetch pip's zip application.
fetch_pip() {
    "$1/bin/python" -I - "$1" <<'END'
import configparser, hashlib, os, re, ssl, subprocess, sys
from urllib.parse import urljoin
from urllib.request import urlopen

files = configparser.RawConfigParser()
home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
files.read(["/etc/pip.conf", os.path.expanduser("~/.pip/pip.conf"), f"{home}/pip/pip.conf"])
files.read(os.environ.get("PIP_CONFIG_FILE", []))

def setting(name):
    variable = "PIP_" + name.upper().replace("-", "_")
    return os.environ.get(variable) or files.get("global", name, fallback=None)

def get(url):
    return urlopen(url, timeout=60, context=ssl.create_default_context(cafile=setting("cert")))

try:
    if index := setting("index-url"):
        page = get(index.rstrip("/") + "/pip/")
        wheels = re.findall(r'href="([^"]*pip-([\d.]+)-py3-none-any\.whl[^"]*)"', page.read().decode())
        address = max(wheels, key=lambda wheel: [int(n) for n in wheel[1].split(".")])[0]
        archive, inside = get(urljoin(page.url, address)).read(), "/pip"
        if address.partition("#sha256=")[2] not in ("", hashlib.sha256(archive).hexdigest()):
            raise ValueError("its checksum is wrong")
    else:
        archive, inside = get("https://bootstrap.pypa.io/pip/pip.pyz").read(), ""
except (OSError, ValueError) as error:
    sys.exit(f"Cannot download pip: {error}")
path = f"{sys.argv[1]}/pip.zip"
with open(path, "wb") as file:
    file.write(archive)
code = subprocess.call([sys.executable, "-I", path + inside, "install", "-q", "--ignore-installed", "pip"])
os.remove(path)
sys.exit(code)
END
}

# make_venv FOLDER PIP-ARGUMENTS...
make_venv() {
    folder=$1
    shift
    if ! "$folder/bin/python" -I -m pip --version >/dev/null 2>&1; then
        find_python
        "$python" -I -m venv --clear --without-pip "$folder"
        "$folder/bin/python" -I -m ensurepip >/dev/null 2>&1 ||
            "$python" -m pip --python "$folder/bin/python" install --quiet pip 2>/dev/null ||
            fetch_pip "$folder" ||
            fail "This Python has no pip." "Install it (on Debian or Ubuntu: apt install python3-venv)."
    fi
    (cd "$source" && "$folder/bin/python" -I -m pip install --quiet --disable-pip-version-check "$@") ||
        fail "pip could not install Colony; its reason is above."
}

entry() {
    printf '%s %s\n' "$(cksum <"$1" | tr -d ' \t')" "$1"
}

# Whether this script wrote the file and nobody has changed it since.
is_ours() {
    [ -f "$1" ] && [ ! -L "$1" ] && grep -qxF -- "$(entry "$1")" "$written"
}

is_free() {
    [ ! -e "$1" ] && [ ! -L "$1" ]
}

link_is_ours() {
    [ "$(readlink "$link" || true)" = "$venv/bin/colony" ]
}

install_skill() {
    if is_free "$2" || is_ours "$2"; then
        mkdir -p "$(dirname "$2")"
        cp "$source/$skill" "$2"
        is_ours "$2" || entry "$2" >>"$written"
        printf 'Installed the bootstrap skill for %s: %s\n' "$1" "$2"
    else
        printf 'Left %s as it is: it is yours. The new skill is %s\n' "$2" "$source/$skill"
    fi
}

install() {
    command -v git >/dev/null || fail "Colony needs git 2.38 or newer." "Install it, then run this again."
    [ -f "$written" ] || is_free "$venv" ||
        fail "$venv was not made by this script." "Move it away, then run this again."
    find_python
    mkdir -p "$data"
    touch "$written"
    printf 'Installing Colony into %s\n' "$venv"
    make_venv "$venv" --upgrade ".[watch,serve,mcp,notify]"

    install_skill "Claude Code" "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/$skill"
    install_skill Codex "$HOME/.agents/$skill"

    if is_free "$link"; then
        mkdir -p "$(dirname "$link")"
        ln -s "$venv/bin/colony" "$link"
    fi
    if ! link_is_ours; then
        printf 'Left %s as it is: it is yours. Run Colony as %s\n' "$link" "$venv/bin/colony"
    elif [ "$(command -v colony || true)" = "$link" ]; then
        echo "Installed. Write a goal.md in your repository, then run: colony build"
    else
        printf 'Installed %s. To run it as colony, add this to your shell profile:\n' "$link"
        echo '  export PATH="$HOME/.local/bin:$PATH"'
    fi
}

uninstall() {
    if link_is_ours; then rm "$link"; fi
    if [ ! -f "$written" ]; then
        echo "Colony is not installed."
        return
    fi
    cut -d ' ' -f 2- "$written" | sort -u | while IFS= read -r file; do
        if is_ours "$file"; then
            rm "$file"
            rmdir "$(dirname "$file")" 2>/dev/null || true
        elif ! is_free "$file"; then
            printf 'Left %s as it is: you changed it.\n' "$file"
        fi
    done
    rm -rf "$venv"
    rm "$written"
    rmdir "$data" 2>/dev/null || true
    echo "Removed Colony. Your plans and branches are as they were."
}

case "$*" in
"") install ;;
--demo)
    install
    exec "$venv/bin/colony" demo
    ;;
--uninstall) uninstall ;;
--dev) make_venv "$source/.venv" --editable ".[dev]" ;;
-h | --help) usage ;;
*)
    usage >&2
    exit 2
    ;;
esac
