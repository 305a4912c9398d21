// The conformance suite starts this as its client. It hands the scenario to the test that listens at the port given,
// and ends when the test has played it.
import { connect } from "node:net";

const [port, url] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: name, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const test = connect(Number(port), "127.0.0.1");
test.write(`${JSON.stringify({ name, url, context: JSON.parse(context) })}\n`);
test.resume();
