set positional-arguments

# List the recipes.
default:
    @{{ quote(just_executable()) }} --list --unsorted

# Run every test, or one crate's: `just test -p CRATE [FILTER]`, where CRATE is `toolyard-core` or `core`.
test *args:
    #!/bin/sh
    set -eu
    if [ $# -ge 2 ] && [ "$1" = -p ]; then
        case $2 in
            toolyard | toolyard-* | xtask) package=$2 ;;
            *) package=toolyard-$2 ;;
        esac
        shift 2
        set -- -p "$package" "$@"
    fi
    exec cargo test "$@"

# Check formatting, lints and the workspace's rules.
lint:
    cargo fmt --all --check
    cargo clippy --workspace --all-targets -- -D warnings
    cargo xtask tidy

# Check the dependencies' licences and sources, and how many an extension needs. Needs cargo-deny.
dependencies:
    #!/bin/sh
    set -eu
    cargo deny --locked check --allow no-license-field licenses sources
    tree=$(cargo tree --locked -p toolyard-extension-api -e normal,build --prefix none)
    count=$(echo "$tree" | cut -d ' ' -f 1,2 | sort -u | wc -l)
    echo "An extension builds $count packages, and may build 45."
    [ "$count" -le 45 ]

# Lint each library with no feature and with each one alone, but for Temporal's. Needs cargo-hack.
features:
    cargo hack clippy --locked -p toolyard -p toolyard-tools -p toolyard-extension-api \
        -p toolyard-builtins -p toolyard-patch -p toolyard-search \
        --each-feature --exclude-all-features --exclude-features default,temporal -- -D warnings

# Format the code.
fmt:
    cargo fmt --all

# Play the bundled script through the real pipeline.
demo:
    cargo run --bin toolyard -- demo
