import { kindsAsText, reviewAsText } from "./alerts/forms.ts";
import { incidentMessage } from "./alerts/incident.ts";
import { newsMessage, reminderMessage } from "./alerts/news.ts";
import {
  definitionProblemsMessage,
  nameProblemsMessage,
  pauseSummaryMessage,
  stuckStopMessage,
  taskWarningMessage,
  successMessage,
} from "./alerts/notices.ts";
import { incidentEmail, incidentWebhook, taskWarningEmail } from "./alerts/outside.ts";
import { incidentPage } from "./alerts/page.ts";
import { stallMessage, stallOverMessage } from "./alerts/stalls.ts";
import { channelChangeMessage } from "./alerts/subscriptions.ts";
import { approvalMessage } from "./approvals/approval.ts";
import { folderPassedOverNotice } from "./projects/notices.ts";
import { digestMessage } from "./reports/digest.ts";
import { reportMessage, reportTitle } from "./reports/report.ts";
import { unsentMessage } from "./fallbacks.ts";
import { taskPost } from "./runs/task-post.ts";

/** What the layers below blocks/ need drawn. They may not import it, so they call `services.render`. */
export const render = {
  approvalMessage,
  channelChangeMessage,
  definitionProblemsMessage,
  nameProblemsMessage,
  digestMessage,
  folderPassedOverNotice,
  incidentEmail,
  taskWarningEmail,
  incidentMessage,
  incidentPage,
  incidentWebhook,
  kindsAsText,
  newsMessage,
  pauseSummaryMessage,
  reminderMessage,
  reportMessage,
  reportTitle,
  reviewAsText,
  stallMessage,
  stallOverMessage,
  stuckStopMessage,
  taskPost,
  taskWarningMessage,
  successMessage,
  unsentMessage,
};
