-- An operator's order to a name's holders to stop. Needs record.lua, marker.lua and queue.lua.
--
-- KEYS: the marker, the name's key.
-- ARGV: the prefix of the hosts' channels, the name, a token or 0 for every holder, 1 to free the lock now.
-- Returns how many hosts were told, and how many places kept by keep= were freed.

local ORDERS_MAX = 16

local name, token, at_once = ARGV[2], ARGV[3] + 0, ARGV[4] == '1'
hints.channel = ARGV[1]
local values = redis.call('MGET', KEYS[1], KEYS[2])
local marker = values[1] and marker_parse(values[1])
local record = record_parse(KEYS[2], values[2])

-- Whether the host has published a holder with the token, and how many holders it has published.
local function published(hold)
    local granted, first, text = match(record.infos[hold.host] or '', '^%d+ (%d+) (%d+) (.*)')
    if not text then
        return hold.token == token, 1
    end
    local _, holders = string.gsub(text, '\tstate=holding ', '')
    local found = find(text, format(' token=%d ', token), 1, true) or (token >= first + 0 and token < first + granted)
    return found, holders + granted
end

local function add_order(hold)
    local orders = {}
    for order in string.gmatch(hold.breaks, '[%d:]+') do
        orders[#orders + 1] = order
    end
    local last = token > 0 and token or math.max(now, marker and marker.mark or 0)
    orders[#orders + 1] = format('%d:%d:%d:%d', token, last, flag(at_once), now)
    hold.breaks = table.concat(orders, ',', math.max(#orders - ORDERS_MAX + 1, 1))
end

local told, freed = {}, 0
for _, hold in ipairs(record.holds) do
    local found, holders = published(hold)
    if hold.count > 0 and (token == 0 or found) then
        add_order(hold)
        -- One place among several can be freed only by its host.
        if at_once and (token == 0 or holders <= 1) then
            hold.count = 0
        end
        told[#told + 1] = hold.host
    end
end
for i = #record.keeps, 1, -1 do
    local keep = record.keeps[i]
    if token == 0 or keep.token == token then
        table.remove(record.keeps, i)
        freed = freed + flag(not keep.attached)
    end
end

if #told + freed > 0 then
    redis.call('PERSIST', KEYS[1]) -- a write that needs no memory, so that the next is allowed at maxmemory
    for _, host in ipairs(told) do
        hint(host, 'w', name)
    end
    notify(record, admit(record, occupancy(record)), name, nil, math.huge)
    record_save(record)
end
return {#told, freed}
