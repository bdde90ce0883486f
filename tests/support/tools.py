from agents_app.engine.effects import ToolRequest


async def call(toolbox, tool, /, state=None, **arguments):
    return await toolbox.run(ToolRequest("clerk", tool, arguments, state or {}))
