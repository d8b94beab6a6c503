-- An operator's order to a name's holders to stop.
--
-- KEYS: the bucket's hash.
-- ARGV: the bucket's number, the prefix of channels, the name, a token or 0 for every holder, 1 to free it now.
-- Returns how many entries the order was for.

--include hash.lua
--include bucket.lua

local header, name, token, at_once = {bucket = ARGV[1] + 0}, ARGV[3], ARGV[4] + 0, ARGV[5] == '1'
local values = call('HMGET', KEY, 'marker', 'clock', 'n:' .. name)
marker = values[1] and marker_parse(values[1])
if not marker or not values[2] then
    return 0
end
clock, epoch, channel = match(values[2], '^%d+') + 0, marker.epoch, ARGV[2]

--include hint.lua
--include record.lua
--include queue.lua

local record = record_parse(name, values[3])

-- Whether the order may be for one of the entry's clients, how many it has, and how many of those only keep a place.
local function order_targets(entry)
    local description = entry.description or get('d:' .. entry.id .. ':' .. name) or ''
    local holders, kept = match(description, '^[^\t]* holders=(%d+) kept=(%d+)')
    if not holders then
        return token == 0 or token == entry.lease_id, 1, 0
    end
    local _, waiting = string.gsub(description, '\tstate=waiting', '')
    local _, rows = string.gsub(description, '\t', '')
    local found = token == 0 or rows - waiting < holders + kept or find(description, ' token=' .. ARGV[4] .. ' ', 1, true)
    return found, holders + kept, kept + 0
end

local holders, count = record.holders, 0
for index = 1, ids_count(holders) do
    local entry = entry_of(record, ids_at(holders, index))
    local found, clients, kept = order_targets(entry)
    local whole, live, places = token == 0 or clients <= 1, entry_is_live(entry), entry.count
    if found and (live or whole and keeps_left(entry) > 0) then
        hold_remove(record, entry)
        entry.keeps = whole and '' or entry.keeps
        -- One place among several can be freed only by its host. A TRY waits for it to free a kept one.
        if live and not (whole and at_once) then
            entry.strict = kept > 0 and 0 or entry.strict
            hold_add(record, entry, places)
        end
        hint(entry.id, name,
            {kind = HINT_BREAK, lease_id = entry.lease_id, count = entry.count, target = token, urgent = flag(at_once)})
        count = count + 1
    end
end

if count > 0 then
    call('HDEL', KEY, '') -- a write that needs no memory, so that the next is allowed at maxmemory
    -- The broken holders' tokens may be ahead of the clock.
    pending.clock = format('%.0f', clock + (at_once and ANSWER_AGE_MAX + TOKEN_LEAD or 0)) .. match(values[2], ' .*')
    record_tell(record, {})
    record_save(record)
    hints_send()
    flush()
end
return count
