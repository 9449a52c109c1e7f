# yaml-language-server: $schema=../../../schema/signalbox.schema.json

project: analytics
