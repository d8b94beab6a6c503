-- Tells who holds and wants some names, and changes nothing.
--
-- KEYS: the bucket's hash. ARGV: how far the clock should be by now, then the names.
-- Returns a list for each name, or for the first few if they are large. A list has a string for each session: rows
-- of key=value fields parted by tabs, which are `session=`, an `entry=` for its hold and its want, and then its
-- description.

--include hash.lua
--include bucket.lua

local BYTES_MAX, ANSWER_TIME = 262144, 2 * RECALL_TIMEOUT
local MODES = {[MODE_EXCLUSIVE] = 'exclusive', [MODE_SHARED] = 'shared', [MODE_SEMAPHORE] = 'semaphore'}

local values = call('HMGET', KEY, 'marker', 'clock', 'roster')
marker = values[1] and marker_parse(values[1])
clock, epoch = math.max(match(values[2] or '0', '^%d+') + 0, ARGV[1] + 0), marker and marker.epoch

--include hint.lua
--include record.lua

local bytes = 0

local function entry_row(kind, terms, more, ...)
    return format('\tentry=%s mode=%s limit=%d ' .. more, kind, MODES[terms.mode] or '', terms.limit, ...)
end

local function ms(duration)
    return math.max(duration, 0) / 1000
end

local function entry_rows(record, entry)
    local s, rows = entry_is_live(entry), ''
    local kept, _, kept_until = keeps_left(entry)
    if s and entry.count > 0 and entry_due(entry) > clock then
        local ends = math.min(s.stamp + s.lease, entry_due(entry))
        rows = entry_row('hold', entry, 'count=%d token=%.0f expires_ms=%.0f sure=%d keeps=%d', entry.count,
            entry.lease_id, ms(ends - clock), flag(entry.strict == 1 or clock - entry.stamp > ANSWER_TIME), flag(kept > 0))
    elseif not s and kept > 0 and not live_session(entry.id) then
        rows = entry_row('keep', entry, 'count=%d token=%.0f expires_ms=%.0f age_ms=%.0f', kept, entry.lease_id,
            ms(kept_until - clock), ms(clock - entry.lease_id))
    end
    if s and entry.want then
        rows = rows .. entry_row('want', entry.want, 'count=%d age_ms=%.0f', entry.want.count,
            ms(clock - entry.want.arrival))
    end
    if rows == '' then
        return nil
    end
    local description = entry.description or get('d:' .. entry.id .. ':' .. record.name)
    if description then
        rows = rows .. '\tentry=info ' .. (bytes < 2 * BYTES_MAX and description or match(description, '^[^\t]*'))
        bytes = bytes + #description
    end
    local host = not description and match(values[3] or '', sub(entry.id, 1, MEMBER_LENGTH) .. ' ([^\n]*)')
    return format('session=%s clock=%.0f host=%s', entry.id, clock, host or '') .. rows
end

local reply = {}
for i = 2, #ARGV do
    local record, list, seen = record_parse(ARGV[i], get('n:' .. ARGV[i])), {}, {}
    local ids = record.holders .. record.queue
    for index = 1, ids_count(ids) do
        local id = ids_at(ids, index)
        list[#list + 1], seen[id] = not seen[id] and entry_rows(record, entry_of(record, id)) or nil, true
    end
    reply[i - 1] = list
    if bytes > BYTES_MAX or work > WORK_MAX then
        break
    end
end
return reply
