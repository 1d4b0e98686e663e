# The benchmark's decision for OPA: each link is live, covers the scope and has the budget.
package gate

default allow := false

allow if {
	agent := data.agents[input.agent_id]
	agent.status == "active"
	split(input.action_type, ":")[0] in {"read", "get", "list", "search", "query", "fetch", "view"}
	every id in agent.chain {
		link := data.delegations[id]
		not link.revoked
		data.agents[link.grantor].status == "active"
		link.spend_used + input.estimated_cost <= link.spend_limit
		some scope in link.scope
		startswith(concat("", [input.scope_required, ":"]), concat("", [scope, ":"]))
	}
}
