import { messageOf } from "../../model/errors.ts";
import type { Project } from "../../definitions/project.ts";
import type { Services } from "../../services.ts";
import { ANSWER_WITHIN, failed, type Finding, ok } from "./finding.ts";

const FIX = "Set SMTP_URL like smtps://user:password@mail.example.com:465, or smtp:// for port 587.";

/** Signs in and sends nothing. */
export async function checkEmail(
  { SMTP_URL: url }: Services["env"],
  { pipelines }: Project,
): Promise<Finding> {
  if (!url) {
    const sender = pipelines.find(
      ({ alerts, tasks }) => alerts.email.length > 0 || tasks.some(({ job }) => job.type === "email"),
    );
    if (sender) return failed("Email", `${sender.name} sends email, but SMTP_URL is not set.`, FIX);
    return { check: "Email", state: "off", message: "SMTP_URL is not set, so no email is sent." };
  }
  if (!/^smtps?:\/\//i.test(url) || !URL.canParse(url))
    return failed("Email", "SMTP_URL is not an SMTP URL.", FIX);
  const { default: nodemailer } = await import("nodemailer");
  const transport = nodemailer.createTransport({
    url,
    connectionTimeout: ANSWER_WITHIN,
    greetingTimeout: ANSWER_WITHIN,
  });
  try {
    await transport.verify();
    return ok("Email", `${new URL(url).host} lets us in.`);
  } catch (error) {
    return failed("Email", `Cannot use the mail server: ${messageOf(error)}.`, FIX);
  } finally {
    transport.close();
  }
}
