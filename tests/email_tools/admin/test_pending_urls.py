from email_tools.models import OutboundMessage
from integrations.admin.markup import page_of


def test_the_approver_sees_each_unfetched_url_whole_and_as_text(admin, new_agent, files):
    url = f"{files.url}a?{'x' * 3000}=<b>"
    new_agent(approval="human").send(attachments=[{"filename": "a.pdf", "path": url}])
    row = OutboundMessage.objects.get(status="pending_approval")
    page = admin.get(page_of(row)).content.decode()
    assert url.replace("<b>", "&lt;b&gt;") in page and "a.pdf" in page and f'href="{files.url}' not in page
    assert admin.get(page_of(row, "file", row.files.get().pk)).status_code == 404
    assert admin.get(page_of(row, "raw")).status_code == 200 and not files.requests
