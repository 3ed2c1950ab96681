"""Agent libraries run their own loops against the server. They are slow to import."""

import asyncio
from typing import Literal

import openai
import pydantic
import pytest


class Forecast(pydantic.BaseModel):
    sky: Literal["clear"]


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    """Both libraries can report each run to their makers."""
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


@pytest.fixture
def weather():
    def weather(city: Literal["Lyon"]) -> str:
        """Tell the weather."""
        weather.asked.append(city)
        return "Sunny"

    weather.asked = []
    return weather


@pytest.mark.parametrize("api", ["OpenAIResponsesModel", "OpenAIChatCompletionsModel"])
def test_the_agents_sdk(serve, caller, weather, api):
    import agents

    async def run(url):
        config = agents.RunConfig(tracing_disabled=True)
        async with openai.AsyncOpenAI(base_url=url, api_key="-", max_retries=0) as client:
            model, tools = getattr(agents, api)("caller", client), [agents.function_tool(weather)]
            agent = agents.Agent("Forecaster", instructions="Help.", model=model, tools=tools)
            whole, typed = [
                await agents.Runner.run(each, "hi", run_config=config)
                for each in (agent, agent.clone(tools=[], output_type=Forecast))
            ]
            streamed = agents.Runner.run_streamed(agent, "hi", run_config=config)
            async for _ in streamed.stream_events():
                pass
            return [each.final_output for each in (whole, streamed, typed)]

    assert asyncio.run(run(serve(caller).url)) == ["Done.", "Done.", Forecast(sky="clear")]
    assert weather.asked == ["Lyon", "Lyon"]


@pytest.mark.parametrize("use_responses_api", [False, True])
def test_langchain(serve, caller, weather, use_responses_api):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    served = serve(caller)
    model = ChatOpenAI(
        model="caller",
        base_url=served.url,
        api_key="-",
        http_client=served.http,
        use_responses_api=use_responses_api,
    )
    bound = model.bind_tools([tool(weather)], strict=True)
    first, *rest = bound.stream("hi")
    for reply in (bound.invoke("hi"), sum(rest, first)):
        results = [tool(weather).invoke(each) for each in reply.tool_calls]
        assert bound.invoke(["hi", reply, *results]).text == "Done."
    assert weather.asked == ["Lyon", "Lyon"]
    for method in ("function_calling", "json_schema"):
        structured = model.with_structured_output(Forecast, method=method, strict=True)
        assert structured.invoke("hi") == Forecast(sky="clear")
