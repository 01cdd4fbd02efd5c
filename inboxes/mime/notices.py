"""Recognises bounces and complaints that have none of the standard headers.

Each rule needs a sender that programs use and a second sign. One alone is not enough: a postmaster may be a
person, contact forms send from no-reply addresses, and anyone can write about a bounce.
"""

import re

from inboxes.mime.parts import Part
from inboxes.mime.replies import SUBJECT_TAGS, phrases

_POSTMASTER = re.compile(r"post[-_.]?master(?:@|$)", re.IGNORECASE)
_NO_REPLY = re.compile(r"\b(?:no|do[-_.]?not)[-_.]?reply[\w.+-]{0,64}@", re.IGNORECASE)
_LIST_SERVER = re.compile(r"(?:-(?:admin|owner|request|bounces|ctl)|^owner-[^@]*|^listserv|^majordomo)@")
# How many characters at the start of the text are searched.
_MAX_READ = 3000

# How servers begin the subject of a failure notice.
_FAILURE_SUBJECTS = {
    "English": r"(?:(?:e?-?mail|message|permanent) )?(?:delivery )?(?:failure|failed|error)"
    r"(?: notice| notification| report| delivery)?|delivery (?:status|report|notification|problems?)"
    r"|undeliver(?:able|ed)(?: e?-?mail| message)?|returned (?:e?-?mail|message)|delivery has failed"
    r"|(?:your )?(?:e?-?mail|message) (?:(?:could |can|was )?not (?:be )?delivered|undeliverable)"
    r"|non-?delivery(?: report| notification)?|unable to deliver(?: your)?(?: e?-?mail| message)?"
    r"|(?:your )?(?:e?-?mail|message) to \S{1,200} could(?: not|n.t) be delivered"
    r"|(?:warning: )?(?:message|delivery) delayed",
    "Chinese": "系统退信|退信通知|退信|邮件投递失败|郵件傳遞失敗|无法投递|未送达",
    "Czech": "nedoručitelná zpráva|nedoručitelné",
    "Danish and Norwegian": "kan ikke leveres|kunne ikke leveres",
    "Dutch": "onbestelbaar(?: bericht)?|bericht niet (?:bezorgd|afgeleverd)",
    "French": "(?:message )?non (?:remis|distribuable|distribué)|échec de (?:la )?(?:remise|distribution)",
    "German": "unzustellbar(?:e nachricht)?|(?:nachricht )?nicht zustellbar|zustell(?:ungs)?fehler"
    "|(?:e-mail-|mail-)?zustellung fehlgeschlagen",
    "Italian": "(?:messaggio )?non recapita(?:bile|to)|mancato recapito",
    "Japanese": "(?:メッセージ|メール)を(?:配信|送信)できません(?:でした)?|配信不能|配信エラー"
    "|メール(?:送信|配信)?エラー(?:通知)?|送信エラー",
    "Korean": "(?:메일 )?(?:전송|발송) 실패(?: 안내)?|배달되지 않음",
    "Polish": "nie można dostarczyć(?: wiadomości)?|niedostarczona wiadomość",
    "Portuguese": "não (?:é|foi) possível entregar(?: a mensagem)?|mensagem não entregue",
    "Russian": "(?:ваше )?(?:сообщение|письмо) не доставлено|не удается доставить|недоставленное сообщение",
    "Spanish": "no se (?:puede|pudo) entregar(?: el mensaje)?|mensaje no entregado",
    "Swedish": "olevererbart|kan inte levereras",
}
# The phrase is the whole subject, or punctuation follows. "Delivery problems last week" is a person's.
_FAILURE_SUBJECT = re.compile(
    rf"{SUBJECT_TAGS}(?:{'|'.join(_FAILURE_SUBJECTS.values())})(?: ?[:：(\[]| - |[.。!]?$)", re.IGNORECASE
)
# A server's refusal on a line of its own or after a label ("550 5.1.1 ..."), or its report on one address.
_SERVER_ERROR = re.compile(
    r"(?:^|[:;(]|>>>|<<<) {0,8}(?:[45][0-7]\d[ -]#?[45]\.\d\.\d|55[0-4][ -])"
    r"|could not be delivered to:? {0,8}<[^\s<>]{1,200}>",
    re.IGNORECASE | re.MULTILINE,
)
# A line from an SMTP session or a delivery report.
_TRANSCRIPT = re.compile(r"RCPT TO:|MAIL FROM:|Diagnostic-Code:|Final-Recipient:")
_RETURNED_MAIL_TYPES = ("message/rfc822", "text/rfc822-headers", "message/delivery-status")
# Outlook.com's feedback loop names the IP address that the reported mail came from.
_COMPLAINT_SUBJECT = re.compile(r"complaint about message from [\da-f.:]{3,45}", re.IGNORECASE)
# The type of an Amazon SES event. Its quotes are escaped if SNS has wrapped the event in more JSON.
_SES_EVENT = re.compile(r'"(?:notification|event)Type\\?" ?: ?\\?"(?:Bounce|Complaint|Delivery|Reject)')


def is_notice(mail: Part, sender: str, subject: str) -> bool:
    """Return whether the mail is a program's notice about the delivery of another mail."""
    if _POSTMASTER.match(sender):
        return _is_postmaster_notice(mail, subject)
    if sender.endswith("@sns.amazonaws.com") or "x-amz-sns-message-id" in mail.fields:
        # Contact forms also send through SNS, so the content decides.
        text = _opening_text(mail)
        return text.startswith("{") and bool(_SES_EVENT.search(text))
    if _NO_REPLY.match(sender):
        return _is_no_reply_notice(mail, subject)
    if _COMPLAINT_SUBJECT.fullmatch(subject):
        return sender == "staff@hotmail.com" or (_returns_a_mail(mail) and not _opening_text(mail))
    if subject.lower().startswith("loop alert"):
        return "x-mlserver" in mail.fields or bool(_LIST_SERVER.search(sender))
    return False


def _is_postmaster_notice(mail: Part, subject: str) -> bool:
    if "user-agent" in mail.fields or phrases.FORWARD_SUBJECT.match(subject):
        return False  # A person's mail program sent it.
    text = _opening_text(mail)
    has_error = bool(_SERVER_ERROR.search(text))
    first_line, _, message = text.partition("\n")
    greets = bool(message and phrases.GREETING.fullmatch(first_line.strip()))
    if _FAILURE_SUBJECT.match(subject):
        return not greets or has_error or _returns_a_mail(mail)
    if greets or not has_error:
        return False
    # A person's reply may cite an error, but some gateways also put "Re:" before the original subject.
    return not phrases.REPLY_SUBJECT.match(subject) or bool(_TRANSCRIPT.search(text)) or text[:6] == "Error:"


def _is_no_reply_notice(mail: Part, subject: str) -> bool:
    reply_to = mail.header("reply-to")[:400]
    if reply_to and not _NO_REPLY.search(reply_to):
        return False  # A contact form names the person who filled it in.
    # A visitor may type such a subject, paste an error or attach a mail, so one of these is not enough.
    signs = [_FAILURE_SUBJECT.match(subject), _returns_a_mail(mail)]
    return all(signs) or (any(signs) and bool(_SERVER_ERROR.search(_opening_text(mail))))


def _returns_a_mail(mail: Part) -> bool:
    return any(part.type in _RETURNED_MAIL_TYPES for part in mail.children)


def _opening_text(mail: Part) -> str:
    """Return the start of the mail's first text part, without quoted lines."""
    for part in mail.walk():
        if part.type.startswith("text/"):
            lines = part.text[:_MAX_READ].strip().split("\n")
            return "\n".join(line for line in lines if not line.startswith("> "))
    return ""
