import pytest
from jsonschema import Draft202012Validator

from email_tools.tools.definitions import for_mcp
from email_tools.tools.registry import TOOLS
from integrations.models import Agent
from tests.support.calls import mail, refused, send_arguments

STRICT_KEYWORDS = {
    "type",
    "description",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
    "enum",
}


def nodes(schema):
    yield schema
    for inner in [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", []),
        *filter(None, [schema.get("items")]),
    ]:
        yield from nodes(inner)


def definitions(agent, style):
    return agent.api("GET", f"/api/v1/tools?style={style}").json()["tools"]


@pytest.mark.parametrize("style", ["", "openai", "openai-responses", "anthropic"])
def test_schemas_keep_to_what_the_model_apis_accept(new_agent, style):
    tools = definitions(new_agent(), style)
    assert len(tools) == len(TOOLS)
    for tool in (tool.get("function", tool) for tool in tools):
        schema = tool.get("parameters") or tool["input_schema"]
        Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object" and len(tool["description"]) < 400
        for node in nodes(schema):
            assert set(node) <= STRICT_KEYWORDS
            if "properties" in node:
                assert node["additionalProperties"] is False
                assert "openai" not in style or node["required"] == list(node["properties"])


def test_a_strict_models_call_with_its_nulls_is_accepted(new_agent):
    agent = new_agent()
    schema = definitions(agent, "OpenAI")[0]["function"]["parameters"]
    file = {
        "filename": "a.txt",
        "content": "aGk=",
        "path": None,
        "content_type": None,
        "content_id": None,
        "id": None,
    }
    arguments = dict.fromkeys(schema["properties"]) | send_arguments(
        attachments=[file], headers=[{"name": "X-A", "value": "1"}]
    )
    Draft202012Validator(schema).validate(arguments)
    assert agent.call("send_email", **arguments)["status"] == "queued"
    refused(agent.api("GET", "/api/v1/tools?style=gemini"), 400, "invalid_arguments")


def test_all_definitions_fit_in_20_000_bytes(new_agent):
    response = new_agent(timezone="America/Argentina/Buenos_Aires").api("GET", "/api/v1/tools")
    assert len(response.json()["tools"]) == len(TOOLS) and len(response.content) <= 20_000


def test_a_tool_that_takes_times_names_the_agents_zone(new_agent):
    tools = {tool["name"]: tool for tool in definitions(new_agent(timezone="asia/tokyo"), "")}
    assert "Asia/Tokyo" in tools["check_email"]["description"]
    assert "Asia/Tokyo" not in tools["send_email"]["description"]


@pytest.mark.parametrize(
    ("labels", "ending"),
    [
        (["Billing", "Für später"], 'The labels are ["Billing", "Für später"].'),
        ([], "There are no labels."),
        ([f"{number:064}" for number in range(200)], "the refusal lists the known ones."),
    ],
)
def test_update_thread_names_the_labels_of_the_agents_own_inboxes(new_agent, labels, ending):
    new_agent(inbox={"labels": ["Another agent's"]})
    tools = {tool["name"]: tool for tool in definitions(new_agent(inbox={"labels": labels}), "")}
    assert tools["update_thread"]["description"].endswith(ending)


def test_only_text_that_a_model_writes_has_its_length_described(new_agent):
    schemas = {tool["name"]: tool["input_schema"] for tool in definitions(new_agent(), "")}
    assert "At most 200 characters" in schemas["send_email"]["properties"]["subject"]["description"]
    assert "characters" not in str(schemas["update_thread"])


def test_every_tools_result_fits_its_output_schema(new_agent):
    agent, tried = new_agent(allowlist=["*"]), set()

    def call(name, **arguments):
        result = agent.call(name, **arguments)
        validator = Draft202012Validator(for_mcp(TOOLS[name], Agent.objects.get())["outputSchema"])
        assert validator.is_valid(result) and not validator.is_valid({"ok": True}), name
        tried.add(name)
        return result

    agent.receive(mail(files={"a.txt": "hi"}))
    [message] = call("check_email")["messages"]
    call("read_email", id=message["id"])
    call("read_attachment", id=message["attachments"][0]["id"])
    assert call("wait_for_email")["messages"]
    call("reply_email", id=message["id"], body_text="Yes.")
    call("forward_email", id=message["id"], to="owner")
    call("update_thread", id=message["id"], status="done")
    assert call("list_threads")["threads"] and call("read_thread", id=message["id"])["messages"]
    sent = call("send_email", **send_arguments(send_in="1h"))
    call("cancel_email", message_id=sent["message_id"])
    call("check_email_status", message_id=sent["message_id"])
    call(
        "commit_action",
        action_id=call("confirm_action", tool="send_email", arguments=send_arguments())["action_id"],
    )
    assert tried == set(TOOLS)
