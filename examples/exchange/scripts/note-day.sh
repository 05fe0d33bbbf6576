#!/bin/sh
# A program starts in the scripts folder.
set -eu
mkdir -p ../instance
echo "The exchange for $1 is done." | tee -a ../instance/journal.txt
