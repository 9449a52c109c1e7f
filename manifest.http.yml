# Printed by "signalbox manifest --http <url>". See docs/slack-setup.md.
# Paste it at https://api.slack.com/apps > Create New App > From a manifest.
display_information:
  name: Signalbox
  description: Run, watch and rerun your pipelines, and hear when they need you.
  background_color: "#1f2a37"
features:
  bot_user:
    display_name: Signalbox
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  shortcuts:
    - name: Rerun
      type: global
      callback_id: rerun
      description: Run again, with all that depends on it if you like
    - name: Onboard a city
      type: global
      callback_id: onboard-city
      description: Onboard a city, or a CSV of cities
  slash_commands:
    - command: /trigger
      description: Start a pipeline now
      usage_hint: "[pipeline] [market] [key=value …]"
      should_escape: true
      url: https://signalbox.example.com/slack/events
    - command: /rerun
      description: Run again, with all that depends on it if you like
      usage_hint: "[pipeline] [date] [time] [market] [from <task>] [downstream] [except <pipelines>] [because …]"
      should_escape: true
      url: https://signalbox.example.com/slack/events
    - command: /subscribe
      description: Get alerts by direct message, or in this channel
      usage_hint: "[pattern | team:x | tag:x | market:y] [failure sla success digest] [here]"
      should_escape: true
      url: https://signalbox.example.com/slack/events
    - command: /onboard-city
      description: Onboard a city, or a CSV of cities
      usage_hint: "[city] [operator=…]"
      should_escape: true
      url: https://signalbox.example.com/slack/events
    - command: /pipelines
      description: See and steer your pipelines
      usage_hint: today | why | show | logs | history | lineage | pause | help
      should_escape: true
      url: https://signalbox.example.com/slack/events
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - chat:write.public
      - commands
      - files:read
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:write
      - usergroups:read
      - users:read
      - users:read.email
settings:
  socket_mode_enabled: false
  interactivity:
    is_enabled: true
    request_url: https://signalbox.example.com/slack/events
    message_menu_options_url: https://signalbox.example.com/slack/events
  event_subscriptions:
    request_url: https://signalbox.example.com/slack/events
    bot_events:
      - app_home_opened
      - app_mention
      - message.im
  org_deploy_enabled: false
  token_rotation_enabled: false
