// The analysed model, and the ways from node to node, across calls too.

const data = JSON.parse(byId("data").textContent);
const contexts = data.contexts.map((context) => ({ ...context, callers: [] }));
const nodes = data.nodes.map(([name, op, outputs, , rest], id) => ({
  id,
  name,
  op,
  outputs: outputs.map((type) => data.types[type]),
  users: [],
  returns: [],
  calls: [],
  ...rest,
}));
const tensorOf = (pair) => pair && { node: nodes[pair[0]], output: pair[1] };
const typeOf = (tensor) => tensor.node.outputs[tensor.output];
const nameOf = ({ node, output }) => (node.outputs.length > 1 ? `${node.name}:${output}` : node.name);

contexts.forEach((context, position) => {
  context.nodes = nodes.slice(context.first, contexts[position + 1]?.first);
  context.results = context.results.map(tensorOf);
  context.results.forEach((result, index) => result?.node.returns.push({ output: result.output, index }));
  for (const node of context.nodes) node.context = context;
});
for (const node of nodes) {
  node.inputs = data.nodes[node.id][3].map(tensorOf);
  node.after = (node.after ?? []).map((id) => nodes[id]).filter(Boolean);
  for (const input of node.inputs) input?.node.users.push({ node, output: input.output });
  for (const call of node.calls) {
    Object.assign(call, { node, context: contexts[call.context] });
    call.context.callers.push(call);
  }
}

// A function can have many callers. The one that counts is that through which it was last entered.
const callerOf = (context) => context.entered ?? context.callers.find((call) => !call.dead) ?? context.callers[0];
const isArgument = (node) => node.id - node.context.first < node.context.arguments;
const returnsToCaller = (call) => ["call", "branch", "body"].includes(call.role);

// The calls that lead to a context, outermost first.
function callsTo(context) {
  const calls = [];
  for (let call = callerOf(context); call && !calls.includes(call); call = callerOf(call.node.context))
    calls.unshift(call);
  return calls;
}

// The tensors that a node is given. An argument's is in the caller.
function sourcesOf(node) {
  if (!isArgument(node)) return node.inputs.filter(Boolean);
  const call = callerOf(node.context);
  if (!call || call.role === "function") return [];
  const source = call.node.inputs[node.id - node.context.first + call.firstArgument];
  return source ? [source] : [];
}

// The nodes that take its outputs. A function's result goes to the caller.
function usersOf(node) {
  const call = node.returns.length ? callerOf(node.context) : null;
  return call ? [...node.users, ...node.returns.map(({ output }) => ({ node: call.node, output }))] : node.users;
}

// Where to land in a function: on its largest result, as the first ones of a loop are only counters.
function landingIn(context) {
  const weight = (tensor) => (isArgument(tensor.node) ? -1 : typeOf(tensor).edge.replace(/ = .*/, "").length);
  const results = context.results.filter(Boolean).sort((a, b) => weight(b) - weight(a));
  return results[0]?.node ?? context.nodes.at(-1);
}

// A node of a loop's single iteration is also in its ordinary body. Null for any other node.
function twinInBody(node) {
  const calls = callsTo(node.context);
  if (!calls.some((call) => call.role === "iteration")) return null;
  const named = (context, name) => context?.nodes.find((other) => other.name === name);
  let context = calls[0].node.context;
  for (const call of calls) {
    const role = call.role === "iteration" ? "body" : call.role;
    const alike = (other) => other.role === role && other.context.function === call.context.function;
    context = named(context, call.node.name)?.calls.find(alike)?.context;
  }
  return named(context, node.name);
}

// A finding's node, the calls that lead to it, and the shortest way to it from each node that the finding names.
// One that names none gets its node's inputs.
function pathOf(finding) {
  const end = nodes[finding.node];
  const callers = finding.callers.map((id) => nodes[id]).filter(Boolean);
  const related = finding.related.map(({ node }) => nodes[node]).filter(Boolean);
  const path = new Set([...callers, ...related, end].filter(Boolean));
  if (!end) return path;
  const entered = new Set([...callers, end].map((node) => node.context));
  for (const call of callers.flatMap((node) => node.calls)) if (entered.has(call.context)) call.context.entered = call;

  if (!related.length) for (const source of sourcesOf(end)) path.add(source.node);
  const wanted = new Set(related);
  const seen = new Set();
  const queue = sourcesOf(end).map((tensor) => ({ ...tensor, next: null }));
  for (let head = 0; head < queue.length && wanted.size; head++) {
    const step = queue[head];
    const key = `${step.node.id}:${step.output}`;
    if (seen.has(key)) continue;
    seen.add(key);
    if (wanted.delete(step.node)) for (let on = step; on; on = on.next) path.add(on.node);
    const inner = step.node.calls.filter(returnsToCaller).map((call) => call.context.results[step.output]);
    for (const tensor of inner.length ? inner : sourcesOf(step.node)) if (tensor) queue.push({ ...tensor, next: step });
  }
  return path;
}
