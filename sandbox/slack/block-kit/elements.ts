import { z } from "zod";
import { anyText, characters, kind, list, plainText } from "./text.ts";

const style = z.enum(["primary", "danger"]);
const confirm = z.strictObject({
  title: plainText(100).optional(),
  text: anyText(300),
  confirm: plainText(30).optional(),
  deny: plainText(30).optional(),
  style: style.optional(),
});

const option = z.strictObject({
  text: plainText(75),
  value: characters(75),
  description: plainText(75).optional(),
});
const options = list(option, 100);
const tickOption = option.extend({ text: anyText(75), description: anyText(75).optional() });
const tickOptions = list(tickOption, 10);

const actionable = { action_id: characters(255), confirm };
const focusable = { ...actionable, focus_on_load: z.boolean() };
const picker = { ...focusable, placeholder: plainText(150) };
const multiPicker = { ...picker, max_selected_items: z.int().min(1) };
const typed = {
  action_id: characters(255),
  focus_on_load: z.boolean(),
  placeholder: plainText(150),
  initial_value: z.string().max(3000),
  dispatch_action_config: z.strictObject({
    trigger_actions_on: z.array(z.enum(["on_enter_pressed", "on_character_entered"])),
  }),
};

export const offeredOptions = z.strictObject({
  options: z.array(option).max(100).optional(),
  option_groups: z
    .array(z.strictObject({ label: plainText(75), options }))
    .max(100)
    .optional(),
});
const conversationChoice = {
  default_to_current_conversation: z.boolean(),
  filter: z.strictObject({
    include: list(z.enum(["im", "mpim", "private", "public"]), 4).optional(),
    exclude_external_shared_channels: z.boolean().optional(),
    exclude_bot_users: z.boolean().optional(),
  }),
};
const id = z.string().min(1);
const ids = z.array(id).min(1);
const minQueryLength = z.int().min(0);

export const imageSource = {
  image_url: z.url().max(3000),
  slack_file: z.union([z.strictObject({ id: z.string() }), z.strictObject({ url: z.url() })]),
};
export const imageElement = kind("image", { alt_text: characters(2000) }, imageSource);

export const clickables = [
  kind(
    "button",
    { text: plainText(75) },
    {
      ...actionable,
      value: characters(2000),
      url: z.url().max(3000),
      style,
      accessibility_label: characters(75),
    },
  ),
  kind("overflow", { options: list(option.extend({ url: z.url().max(3000).optional() }), 5) }, actionable),
];

export const choosers = [
  kind("static_select", {}, { ...picker, ...offeredOptions.shape, initial_option: option }),
  kind("external_select", {}, { ...picker, initial_option: option, min_query_length: minQueryLength }),
  kind("users_select", {}, { ...picker, initial_user: id }),
  kind("channels_select", {}, { ...picker, initial_channel: id }),
  kind("conversations_select", {}, { ...picker, ...conversationChoice, initial_conversation: id }),
  kind("checkboxes", { options: tickOptions }, { ...focusable, initial_options: tickOptions }),
  kind("radio_buttons", { options: tickOptions }, { ...focusable, initial_option: tickOption }),
  kind("datepicker", {}, { ...picker, initial_date: z.iso.date() }),
  kind("timepicker", {}, { ...picker, initial_time: z.iso.time({ precision: -1 }), timezone: z.string() }),
];

export const multiChoosers = [
  kind("multi_static_select", {}, { ...multiPicker, ...offeredOptions.shape, initial_options: options }),
  kind(
    "multi_external_select",
    {},
    { ...multiPicker, initial_options: options, min_query_length: minQueryLength },
  ),
  kind("multi_users_select", {}, { ...multiPicker, initial_users: ids }),
  kind("multi_channels_select", {}, { ...multiPicker, initial_channels: ids }),
  kind(
    "multi_conversations_select",
    {},
    { ...multiPicker, ...conversationChoice, initial_conversations: ids },
  ),
];

export const dateTimePicker = kind("datetimepicker", {}, { ...focusable, initial_date_time: z.int() });

export const inputsOnly = [
  kind(
    "plain_text_input",
    {},
    {
      ...typed,
      multiline: z.boolean(),
      min_length: z.int().min(0).max(3000),
      max_length: z.int().min(1).max(3000),
    },
  ),
  kind(
    "number_input",
    { is_decimal_allowed: z.boolean() },
    { ...typed, min_value: z.string(), max_value: z.string() },
  ),
  kind("url_text_input", {}, typed),
  kind("email_text_input", {}, typed),
  kind(
    "file_input",
    {},
    { action_id: characters(255), filetypes: z.array(z.string()), max_files: z.int().min(1).max(10) },
  ),
];
