-- Takes out what sessions that have ended left behind, a page at a time, and serves those who waited behind it.
-- A part of sync.lua; needs queue.lua.

local SWEEP_PAUSE = 1500 -- between two steps, so that the sweep takes no more than about half of Redis's time

-- Returns false if the script has done enough, and the field must wait.
local function sweep_entry(id, name)
    if work >= WORK_MAX then
        return false
    end
    local done, record = work, record_parse(name, get('n:' .. name))
    local entry = entry_of(record, id)
    if entry.epoch == 0 and entry.count > 0 and keeps_left(entry) == entry.count then
        orphans_due, work = math.min(orphans_due, entry_due(entry)), done -- or a page of these would never end
        return true
    end
    work = work + 1
    if record.lone ~= nil and record.lone ~= entry then
        pending['e:' .. id .. ':' .. name] = false -- its head was deleted
    end
    if not entry_is_live(entry) then
        entry_retire(record, entry)
    end
    if record.epoch ~= epoch then
        holders_expire(record)
    end
    record_tell(record, record_serve(record))
    record_save(record)
    return true
end

local function sweep_field(field, value, live)
    local kind = sub(field, 1, 2)
    local id = kind == 'n:' and sub(value, 1, 1) == '=' and sub(value, 2, SESSION_LENGTH + 1) or
        kind == 'e:' and sub(field, 3, SESSION_LENGTH + 2)
    if id then
        local from = kind == 'n:' and SESSION_LENGTH + 2 or 1
        local is_live = sub(value, from, from + #live - 1) == live and live_session(id)
        return is_live or sweep_entry(id, sub(field, kind == 'n:' and 3 or SESSION_LENGTH + 4))
    elseif kind == 'm:' and not (live_session(sub(value, 1, SESSION_LENGTH)) and
            hint_read(value, SESSION_LENGTH + 2).epoch == epoch) then
        pending[field] = false
    end
    return true
end

local function sweep_step()
    work = math.min(work, WORK_MAX / 2)
    local sweep = sweep_state()
    local page = call('HSCAN', KEY, sweep.cursor, 'COUNT', '500')
    local fields, live, complete = page[2], marker.epoch_text .. ' ', true
    for i = 1, #fields, 2 do
        complete = sweep_field(fields[i], fields[i + 1], live) and complete
    end
    if complete and page[1] == '0' then
        sweep.at, sweep.cursor, sweep.again_at = sweep.again_at, '0', NEVER
    else
        sweep.at, sweep.cursor = clock + SWEEP_PAUSE, complete and page[1] or sweep.cursor
    end
    sweep_put(sweep)
    status.busy = flag(sweep.at <= clock + SWEEP_PAUSE or status.busy == 1)
    marker.upkeep_at = math.min(marker.upkeep_at, sweep.at)
    marker_put()
end
