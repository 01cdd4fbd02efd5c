r"""A stand-in for one Gmail account's IMAP service, on loopback. It was never compared with the real one.

It has the traits that set Gmail apart from Dovecot:

- There is one copy of each mail. A folder lists the mails that have its label, and All Mail those that are
  not in the bin. All folders share a mail's flags, and each gives it a UID of its own.
- X-GM-LABELS leaves out the label of the open folder, and cannot remove it.
- Expunging takes only the folder's label off. Appending a mail that the account has only adds a label.
- It files mail that was sent by SMTP itself, if `file_sent` is the submission server's `on_taken`.

`Gmail` also acts as the person, with the methods of tests.support.person.Person.
"""

import re
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes
from email.policy import default
from imaplib import Time2Internaldate

from imapclient import imap_utf7
from imapclient.response_parser import parse_response

from tests.support.calls import unique
from tests.support.person import Stored

INBOX, ALL_MAIL = "INBOX", "[Gmail]/All Mail"
SENT, DRAFTS, TRASH = "[Gmail]/Sent Mail", "[Gmail]/Drafts", "[Gmail]/Bin"
_SYSTEM_LABELS = {INBOX: "\\Inbox", SENT: "\\Sent", DRAFTS: "\\Draft", TRASH: "\\Trash"}
_MARKS = {ALL_MAIL: "\\All", SENT: "\\Sent", DRAFTS: "\\Drafts", TRASH: "\\Trash"}
_CAPABILITIES = "IMAP4rev1 UNSELECT IDLE ID X-GM-EXT-1 UIDPLUS MOVE CONDSTORE LIST-EXTENDED SPECIAL-USE"


@dataclass(eq=False)
class _Mail:
    id: int
    raw: bytes
    arrived: float
    flags: set = field(default_factory=set)
    # The names of the folders that it is in, apart from All Mail.
    folders: set = field(default_factory=set)
    modseq: int = 0

    def header(self, name):
        return " ".join(map(str, message_from_bytes(self.raw, policy=default).get_all(name, [])))

    def is_in(self, folder):
        if TRASH in self.folders:
            return folder == TRASH
        return folder == ALL_MAIL or folder in self.folders


@dataclass
class _Folder:
    validity: int
    next_uid: int = 1
    # By UID, in rising order.
    mails: dict = field(default_factory=dict)


class _Refused(Exception):
    pass


class Gmail(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, certificates, password):
        super().__init__(("127.0.0.1", 0), _Session)
        self.port, self.user, self.password = self.server_address[1], f"{unique('box')}@example.com", password
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
        self.mailbox = {
            "kind": "imap", "host": "127.0.0.1", "port": self.port,
            "username": self.user, "password_env": password,
        }  # fmt: skip
        self.lock, self.commands = threading.RLock(), []
        self.mails, self.folders, self.modseq = [], {}, 1
        # The folders that the account's settings do not show in IMAP.
        self.hidden = set()
        self.create(INBOX, *_MARKS)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    # The store

    def add(self, folder, raw, flags=(), arrived=None):
        mail = next((known for known in self.mails if known.raw == raw), None)
        if mail is None:
            mail = _Mail(1_700_000_000_000_000_000 + self.modseq, raw, arrived or time.time())
            self.mails.append(mail)
        mail.flags |= set(flags)
        self.relabel(mail, add=[folder])
        return mail

    def relabel(self, mail, add=(), remove=()):
        """Change a mail's labels, which are created as needed, and bring each folder's list up to date."""
        with self.lock:
            spelled = {name.lower(): name for name in self.folders}
            add, remove = ([spelled.get(name.lower(), name) for name in names] for names in (add, remove))
            self.create(*add)
            if add and TRASH not in add:
                mail.folders.discard(TRASH)
            mail.folders = {TRASH} if TRASH in add else (mail.folders | set(add)) - {ALL_MAIL, *remove}
            self.modseq = mail.modseq = self.modseq + 1
            for name, folder in self.folders.items():
                listed = mail in folder.mails.values()
                if mail in self.mails and mail.is_in(name):
                    if not listed:
                        folder.mails[folder.next_uid] = mail
                        folder.next_uid += 1
                elif listed:
                    folder.mails = {uid: one for uid, one in folder.mails.items() if one is not mail}

    def expunge(self, folder, mail):
        mail.flags.discard("\\Deleted")
        if folder in (TRASH, DRAFTS):
            self.mails.remove(mail)
        self.relabel(mail, remove=[folder])

    def file_sent(self, submitted):
        self.add(SENT, submitted.raw, ["\\Seen"])

    def renumber(self, name):
        old = self.folders[name]
        mails = dict(enumerate(reversed(old.mails.values()), 1))
        self.folders[name] = _Folder(old.validity + 1000, len(mails) + 1, mails)

    # The person

    def create(self, *names):
        for name in names:
            self.folders.setdefault(name, _Folder(validity=len(self.folders) + 1))

    def deliver(self, raw, arrived=None, labels=()):
        self.relabel(self.add(INBOX, raw, arrived=arrived), add=labels)

    def save(self, folder, raw, flags=("\\Seen",), arrived=None):
        self.add(folder, raw, flags, arrived)

    def list(self, folder=INBOX):
        return [
            Stored(
                uid,
                {flag.lower() for flag in mail.flags},
                message_from_bytes(mail.raw, policy=default),
                mail.raw,
            )
            for uid, mail in self.folders[folder].mails.items()
        ]

    def subjects(self, folder=INBOX):
        return [mail.header("Subject") for mail in self.folders[folder].mails.values()]

    def find(self, folder, subject):
        [found] = [stored for stored in self.list(folder) if stored.mail["Subject"] == subject]
        return found

    def _named(self, subject, folder=None):
        among = self.folders[folder].mails.values() if folder else self.mails
        [mail] = [mail for mail in among if mail.header("Subject") == subject]
        return mail

    def labels(self, subject):
        """Return the names of the folders that a mail is in, apart from All Mail."""
        return set(self._named(subject).folders)

    def label(self, subject, add=(), remove=()):
        self.relabel(self._named(subject), add, remove)

    def flag(self, folder, subject, *flags):
        self._named(subject, folder).flags |= set(flags)
        self.label(subject)

    def unflag(self, folder, subject, *flags):
        self._named(subject, folder).flags -= set(flags)
        self.label(subject)

    def move(self, folder, subject, to):
        self.relabel(self._named(subject, folder), add=[to], remove=[folder])

    def delete(self, folder, subject):
        self.move(folder, subject, TRASH)


def _quoted(name):
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", imap_utf7.encode(name).decode()))


def _text(item):
    return imap_utf7.decode(item) if isinstance(item, bytes) else str(item)


def _in_set(number, numbers, highest):
    for part in str(numbers if isinstance(numbers, int) else numbers.decode()).split(","):
        ends = [highest if end == "*" else int(end) for end in part.split(":")]
        if min(ends) <= number <= max(ends):
            return True
    return False


class _Session(socketserver.BaseRequestHandler):
    name, writable, logged_in = None, False, False

    def handle(self):
        self.gmail = gmail = self.server
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            suppress(OSError),
            gmail.tls.wrap_socket(self.request, server_side=True) as client,
            client.makefile("rb") as lines,
        ):
            client.sendall(b"* OK Gimap ready\r\n")
            for line in lines:
                if size := re.search(rb" \{(\d+)\}\r\n", line):
                    client.sendall(b"+ go ahead\r\n")
                    self.literal, line = lines.read(int(size[1]) + 2)[:-2], line[: size.start()]
                tag, _, command = line.strip().partition(b" ")
                with gmail.lock:
                    gmail.commands.append(command.decode())
                    self.output = []
                    status = self.answer(command)
                client.sendall(b"".join([*self.output, b"%s %s\r\n" % (tag, status.encode())]))

    def answer(self, command):
        words = parse_response([command])
        length = 2 if words[0].upper() == b"UID" else 1
        verb = b"_".join(words[:length]).decode().lower()
        method = getattr(self, f"do_{verb}", None)
        if method is None or not (self.logged_in or verb in ("capability", "login", "logout")):
            return "BAD Unknown command"
        try:
            return f"OK {method(*words[length:]) or 'Success'}"
        except _Refused as refusal:
            return f"NO {refusal}"

    def say(self, line):
        self.output.append(b"* %s\r\n" % (line if isinstance(line, bytes) else line.encode()))

    @property
    def mails(self):
        return self.gmail.folders[self.name].mails

    def chosen(self, uids, writing=False):
        if writing and not self.writable:
            raise _Refused("[READ-ONLY] The folder is read-only")
        highest = max(self.mails, default=0)
        return [(uid, mail) for uid, mail in self.mails.items() if _in_set(uid, uids, highest)]

    def existing(self, name):
        if _text(name) not in self.gmail.folders or _text(name) in self.gmail.hidden:
            raise _Refused("[NONEXISTENT] Unknown Mailbox")
        return _text(name)

    def do_capability(self):
        self.say(f"CAPABILITY {_CAPABILITIES}")

    def do_login(self, user, password):
        if (user.decode(), password.decode()) != (self.gmail.user, self.gmail.password):
            raise _Refused("[AUTHENTICATIONFAILED] Invalid credentials (Failure)")
        self.logged_in = True

    def do_noop(self, *_):
        pass

    do_id = do_noop

    def do_logout(self):
        self.say("BYE LOGOUT Requested")

    def do_list(self, *_):
        self.say('LIST (\\HasChildren \\Noselect) "/" "[Gmail]"')
        for name in self.gmail.folders:
            if name not in self.gmail.hidden:
                marks = f"\\HasNoChildren {_MARKS.get(name, '')}".strip()
                self.say(f'LIST ({marks}) "/" {_quoted(name)}')

    def do_examine(self, name, *_, writable=False):
        self.name, self.writable = self.existing(name), writable
        folder = self.gmail.folders[self.name]
        permanent = "\\Answered \\Flagged \\Draft \\Deleted \\Seen \\*" if writable else ""
        self.say(f"OK [PERMANENTFLAGS ({permanent})] Flags permitted.")
        self.say(f"OK [UIDVALIDITY {folder.validity}] UIDs valid.")
        self.say(f"{len(folder.mails)} EXISTS")
        self.say(f"OK [UIDNEXT {folder.next_uid}] Predicted next UID.")
        self.say(f"OK [HIGHESTMODSEQ {self.gmail.modseq}]")
        return f"[{'READ-WRITE' if writable else 'READ-ONLY'}] selected. (Success)"

    def do_select(self, name, *_):
        return self.do_examine(name, writable=True)

    def do_append(self, name, flags=(), *_):
        name = self.existing(name)
        mail = self.gmail.add(name, self.literal, [flag.decode() for flag in flags])
        folder = self.gmail.folders[name]
        [uid] = [uid for uid, one in folder.mails.items() if one is mail]
        return f"[APPENDUID {folder.validity} {uid}] (Success)"

    def do_uid_search(self, *criteria):
        numbered = enumerate(self.mails.items(), 1)
        found = [uid for position, (uid, mail) in numbered if self.matches(position, uid, mail, criteria)]
        self.say(" ".join(["SEARCH", *map(str, found)]))

    def matches(self, position, uid, mail, criteria):
        words = iter(criteria)
        tests = {
            b"ALL": lambda: True,
            b"UID": lambda: _in_set(uid, next(words), max(self.mails)),
            b"HEADER": lambda: _contains(mail.header(next(words).decode()), next(words)),
            b"LARGER": lambda: len(mail.raw) > next(words),
            b"SMALLER": lambda: len(mail.raw) < next(words),
            b"X-GM-MSGID": lambda: mail.id == next(words),
            b"DELETED": lambda: "\\Deleted" in mail.flags,
            b"UNDELETED": lambda: "\\Deleted" not in mail.flags,
        }
        return all(
            tests[word]() if word in tests else _in_set(position, word, len(self.mails)) for word in words
        )

    def do_uid_fetch(self, uids, items, modifiers=(b"", 0)):
        positions = {uid: position for position, uid in enumerate(self.mails, 1)}
        for uid, mail in self.chosen(uids):
            if mail.modseq > modifiers[1]:
                names = items if isinstance(items, tuple) else (items,)
                data = [self.item(mail, name.decode().upper()) for name in names if name.upper() != b"UID"]
                self.say(b"%d FETCH (%s)" % (positions[uid], b" ".join([b"UID %d" % uid, *data])))

    def item(self, mail, name):
        if section := re.fullmatch(r"BODY\.PEEK\[(.*)\](?:<0\.(\d+)>)?", name):
            content = _section(mail.raw, section[1])[: int(section[2]) if section[2] else None]
            origin = b"<0>" if section[2] else b""
            return b"BODY[%s]%s {%d}\r\n%s" % (section[1].encode(), origin, len(content), content)
        labels = [_quoted(_SYSTEM_LABELS.get(one, one)) for one in sorted(mail.folders - {self.name})]
        value = {
            "FLAGS": f"({' '.join(sorted(mail.flags))})",
            "X-GM-LABELS": f"({' '.join(labels)})",
            "X-GM-MSGID": mail.id,
            "MODSEQ": f"({mail.modseq})",
            "RFC822.SIZE": len(mail.raw),
            "INTERNALDATE": Time2Internaldate(mail.arrived),
        }[name]
        return f"{name} {value}".encode()

    def do_uid_store(self, uids, action, values):
        by_label = {label.lower(): name for name, label in _SYSTEM_LABELS.items()}
        for _, mail in self.chosen(uids, writing=True):
            if action[1:].upper().startswith(b"X-GM-LABELS"):
                names = [by_label.get(_text(value).lower(), _text(value)) for value in values]
                if action.startswith(b"+"):
                    self.gmail.relabel(mail, add=names)
                else:
                    self.gmail.relabel(mail, remove=[name for name in names if name != self.name])
            else:
                flags = {value.decode() for value in values}
                mail.flags = mail.flags | flags if action.startswith(b"+") else mail.flags - flags
                self.gmail.relabel(mail)

    def do_uid_copy(self, uids, target):
        for _, mail in self.chosen(uids):
            self.gmail.relabel(mail, add=[self.existing(target)])

    def do_uid_move(self, uids, target):
        for _, mail in self.chosen(uids, writing=True):
            self.gmail.relabel(mail, add=[self.existing(target)], remove=[self.name])

    def do_uid_expunge(self, uids):
        for _, mail in self.chosen(uids, writing=True):
            if "\\Deleted" in mail.flags:
                self.gmail.expunge(self.name, mail)


def _contains(header, part):
    return _text(part).lower() in header.lower()


def _section(raw, name):
    if not name:
        return raw
    fields = re.findall(rb"[^\r\n]+\r\n(?:[ \t][^\r\n]*\r\n)*", raw.partition(b"\r\n\r\n")[0] + b"\r\n")
    if wanted := re.search(r"\((.*)\)", name):
        fields = [one for one in fields if one.partition(b":")[0].decode().upper() in wanted[1].split()]
    return b"".join(fields) + b"\r\n"
