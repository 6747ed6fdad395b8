#!/bin/sh
# Adds up the orders on standard input: a name, a count and a price in cents on each line.
total=0
while read -r name count cents; do
    total=$((total + count * cents))
done
printf '%d.%d\n' $((total / 100)) $((total % 100))
