-- The list of the hosts that have a session, and the ending of sessions. A part of sync.lua.
--
--   roster    a line for each: MEMBER NAME
--   review    FIRST_JOINED NEXT    the lowest JOINED of them all; when to look through their sessions again

local first_joined, review_at = match(get('review') or '0 0', '^(%d+) (%d+)$')
first_joined, review_at = first_joined + 0, review_at + 0
local roster_text = get('roster') or ''

-- These two take any list of such lines.
local function list_has(list, who)
    return find(list, who .. ' ', 1, true)
end

local function list_without(list, who)
    local from = list_has(list, who)
    return from and sub(list, 1, from - 1) .. sub(list, find(list, '\n', from, true) + 1) or list
end

local function roster_put(text)
    roster_text, pending.roster, marker.version = text, text, marker.version + 1
end

local function session_end(who, leaves_records)
    sessions[who], pending['s:' .. who] = false, false
    roster_put(list_without(roster_text, who))
    if leaves_records then
        sweep_plan(clock)
    end
end

local function dead_age(s)
    return s.lease / 1000 * DEAD_PERMILLE
end

-- Takes a session into what the marker and `review` say of them all.
local function roster_count(s)
    local due_age = dead_age(s)
    if marker.due_age == 0 or s.stamp + due_age < marker.due_stamp + marker.due_age then
        marker.due_stamp, marker.due_age = s.stamp, math.ceil(due_age)
    end
    marker.longest = math.max(marker.longest, s.lease)
    first_joined, review_at = math.min(first_joined, s.joined), math.min(review_at, clock + math.floor(s.lease / 4))
end

local function roster_reset_counts()
    marker.due_age, first_joined, review_at = 0, marker.version + 1, clock + header.lease
    if not marker.in_roll_call then
        marker.longest = header.lease
    end
end

-- Ends the sessions that this batch proves to have been silent for long enough.
local function roster_review()
    roster_reset_counts()
    for who in string.gmatch(roster_text, '(%x+) [^\n]*\n') do
        local s = session_of(who)
        if s and (s.stamp > header.proof_stamp or header.proof_age < dead_age(s)) then
            roster_count(s)
        else
            session_end(who, true)
        end
    end
end

local function session_begin()
    local replaces = session and true
    if replaces then
        session_end(member, true)
    end
    roster_put(list_without(roster_text, member) .. member .. ' ' .. ARGV[4] .. '\n')
    session = {
        id = me, batch = 0, stamp = clock, lease = header.lease, joined = marker.version, hinted = 0, acknowledged = 0,
    }
    sessions[member] = session
    roster_count(session)
    if replaces then
        roster_review()
    end
end

-- For people: how many lines a list has, and the names in the first few.
local function list_summary(list)
    local names, count = {}, 0
    for name in string.gmatch(list, '%x+ ([^\n]*)\n') do
        count = count + 1
        names[count] = count <= 3 and name or nil
    end
    return count > 0 and count .. ' ' .. table.concat(names, ' ') or ''
end
