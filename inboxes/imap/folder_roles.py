"""Picks a mailbox's folders for sent mail, drafts and archived mail from the list that the server gives."""

from collections.abc import Sequence

from inboxes.fields import folder_key
from inboxes.imap.connection import ListedFolder

# The special-use marks of RFC 6154. Some hosts set them without advertising SPECIAL-USE.
_MARKS = {"sent": "\\sent", "drafts": "\\drafts", "archive": "\\archive"}

# What mail programs call these folders, with the likeliest names first.
_USUAL_NAMES = {
    "sent": (
        "Sent", "Sent Items", "Sent Messages", "Sent Mail", "Gesendet", "Gesendete Elemente",
        "Gesendete Objekte", "Envoyés", "Éléments envoyés", "Messages envoyés", "Enviados", "Enviadas",
        "Elementos enviados", "Itens enviados", "Posta inviata", "Inviata", "Inviati", "Verzonden",
        "Verzonden items", "Skickat", "Skickade objekt", "Sendt", "Sendt post", "Sendte elementer",
        "Lähetetyt", "Wysłane", "Elementy wysłane", "Odeslané", "Odeslaná pošta", "Elküldött elemek",
        "Gönderilmiş Öğeler", "Отправленные", "Надіслані", "送信済み", "送信済みアイテム", "已发送",
        "已发送邮件", "寄件備份", "보낸 편지함", "보낸편지함",
    ),
    "drafts": (
        "Drafts", "Draft", "Entwürfe", "Brouillons", "Borradores", "Rascunhos", "Bozze", "Concepten",
        "Utkast", "Kladder", "Luonnokset", "Robocze", "Kopie robocze", "Wersje robocze", "Koncepty",
        "Piszkozatok", "Taslaklar", "Черновики", "Чернетки", "下書き", "草稿", "草稿箱", "임시 보관함",
        "임시보관함",
    ),
    "archive": (
        "Archive", "Archives", "Archiv", "Archivo", "Archivados", "Arquivo", "Arquivo Morto", "Archivio",
        "Archief", "Arkiv", "Arkisto", "Archiwum", "Archívum", "Arşiv", "Архив", "Архів", "アーカイブ",
        "归档", "存档", "封存", "보관",
    ),
}  # fmt: skip


_RANKS = {
    role: {folder_key(name): rank for rank, name in enumerate(names)} for role, names in _USUAL_NAMES.items()
}


def canonical(name: str) -> str:
    """Return INBOX in capitals and any other name as it is. IMAP ignores case only for INBOX."""
    return "INBOX" if name.upper() == "INBOX" else name


def named(folders: Sequence[ListedFolder], name: str) -> str | None:
    """Return the server's spelling of a folder that a person has named, or None if there is no such folder.

    Case, a missing `INBOX.` in front and `/` as the separator are forgiven, if only one folder then fits.
    """
    if canonical(name) == "INBOX" or any(folder.name == name for folder in folders):
        return canonical(name)
    wanted = folder_key(name)
    similar = [
        folder.name
        for folder in folders
        if wanted in (folder_key(folder.name), folder_key("/".join(_path(folder))))
    ]
    return similar[0] if len(similar) == 1 else None


def best_for(role: str, folders: Sequence[ListedFolder], *, gmail: bool) -> str | None:
    """Return the folder that has this role's mark, or else the one with its most usual name."""
    # At Gmail, archived mail is the mail that is only in All Mail. Elsewhere, \All marks a saved search.
    marks = ["\\all", _MARKS[role]] if gmail and role == "archive" else [_MARKS[role]]
    ranks = _RANKS[role]

    def rank(folder: ListedFolder) -> int:
        path = _path(folder)
        return ranks.get(folder_key(path[0]), len(ranks)) if len(path) == 1 else len(ranks)

    for mark in marks:
        if marked := [folder for folder in folders if mark in folder.marks]:
            return min(marked, key=lambda folder: (rank(folder), len(_path(folder)), folder.name)).name
    usual = [folder for folder in folders if rank(folder) < len(ranks)]
    return min(usual, key=lambda folder: (rank(folder), folder.name)).name if usual else None


def _path(folder: ListedFolder) -> list[str]:
    """Split a folder's name into levels, without the level under which some hosts keep all their own."""
    levels = folder.name.split(folder.separator) if folder.separator else [folder.name]
    if len(levels) > 1 and levels[0].upper() in ("INBOX", "[GMAIL]", "[GOOGLE MAIL]"):
        return levels[1:]
    return levels
