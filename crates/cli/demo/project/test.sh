#!/bin/sh
status=0
check() {
    actual=$(printf '%s\n' "$2" | sh total.sh)
    if [ "$actual" = "$1" ]; then
        echo "ok    $2"
    else
        echo "FAIL  $2: expected $1, got $actual"
        status=1
    fi
}
check 7.50 'tea 3 250'
check 12.05 'cake 5 241'
exit $status
