-- Tells who holds and wants some names, and changes nothing. Needs record.lua.
--
-- KEYS: the names' keys. Returns a list for each, or for the first few if they are large. A list has a string
-- for each host: rows of key=value fields parted by tabs, which are `daemon=`, an `entry=` for each of the
-- host's lines in the record, and the TEXT of its `i` line.

local BYTES_MAX = 262144
local MODES = {x = 'exclusive', s = 'shared', n = 'semaphore'}

local function hosts_of(record)
    local rows, order = {}, {}
    local function add(kind, entry, more)
        local host = entry.host
        if not rows[host] then
            rows[host], order[#order + 1] = {'daemon=' .. host}, host
        end
        table.insert(rows[host], format('entry=%s mode=%s limit=%d expires_ms=%d %s', kind, MODES[entry.mode] or '',
            entry.limit, (entry.ends - now) / 1000, more))
    end
    for _, hold in ipairs(record.holds) do
        if hold.count > 0 then
            add('hold', hold, format('count=%d token=%d sure=%d', hold.count, hold.token, flag(hold_is_sure(hold))))
        end
    end
    for _, want in ipairs(record.wants) do
        add('want', want, format('count=%d age_ms=%d', want.count, math.max(now - want.arrival, 0) / 1000))
    end
    for _, keep in ipairs(record.keeps) do
        if not keep.attached then
            add('keep', keep, format('token=%d age_ms=%d', keep.token, math.max(now - keep.token, 0) / 1000))
        end
    end
    for i, host in ipairs(order) do
        local at, granted, token, text = match(record.infos[host] or '', '^(%d+) (%d+) (%d+) (.*)')
        if at then
            table.insert(rows[host], format('entry=info age_ms=%d granted=%s token=%s ',
                math.max(now - at, 0) / 1000, granted, token) .. text)
        end
        order[i] = table.concat(rows[host], '\t')
    end
    return order
end

local reply, bytes = {}, 0
for i, value in ipairs(redis.call('MGET', unpack(KEYS))) do
    reply[i] = value and hosts_of(record_parse(KEYS[i], value)) or {}
    bytes = bytes + #(value or '')
    if bytes > BYTES_MAX then
        break
    end
end
return reply
