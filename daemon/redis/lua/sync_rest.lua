-- Ends a batch with the operations that sync.lua left. Needs op.lua.

hints.channel = channel
local batch = {
    host = host, number = number + 0, token = token, lease = lease, grace = grace, full = full,
    name_from = #KEYS[1] - #'marker' + #'lock:' + 1,
}
for _, i in ipairs(rest) do
    local op = i < first_take and {token = 0, any_token = true, count = 0, keeps = ''}
        or op_parse(ARGV[i - first_take + 2])
    report(i, op_apply(batch, KEYS[i], values[i], op))
end

reply[8] = hints.refused == nil and 0 or hints.refused and -1 or 1
return reply
