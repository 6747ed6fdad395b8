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

# Format the code.
fmt:
    cargo fmt --all

# Play the bundled script through the real pipeline.
demo:
    cargo run --bin toolyard -- demo
