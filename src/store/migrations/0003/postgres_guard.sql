-- A process of an earlier release would go on storing in the clear what this one encrypts.
LOCK TABLE outhook.nodes;
DO $$ BEGIN
    IF EXISTS (SELECT FROM outhook.nodes WHERE expires_at > outhook.now()) THEN
        RAISE object_in_use USING MESSAGE = 'a process of an earlier release is using this database; '
            'stop them all, and if one was killed wait for its lease to end, and then migrate again';
    END IF;
END $$;
-- One that is starting just now can never lead.
ALTER FUNCTION outhook.stand_for_leader RENAME TO stand_for_election;
