#!/bin/sh
# A stand-in that always finds its file. A real one would end with: test -e "/data/settlements/$SIGNALBOX_DATE.csv"
echo "The settlement file for $SIGNALBOX_DATE is there"
