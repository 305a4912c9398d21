from tests.support.docs import blocks
from tools_app import testing


def test_the_example_takes_ids_from_the_client_and_returns_records(register, support):
    exec("\n".join(blocks("docs/reference/tools.md", "python")), names := {"__name__": __name__})

    call = testing.submit(names["search_attached"], {"word": "s"}, items=["returns"])

    assert call.result == "Send goods back within 30 days."
    assert [item.model_dump() for item in call.items] == [{"id": "returns", "url": "/handbook/returns"}]
