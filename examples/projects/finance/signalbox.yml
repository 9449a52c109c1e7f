# yaml-language-server: $schema=../../../schema/signalbox.schema.json

project: finance
defaults: { team: finance }
calendars:
  bank: { country: PT } # Closed at weekends and on Portugal's public holidays.
