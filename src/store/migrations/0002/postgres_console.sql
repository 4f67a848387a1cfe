-- What a console link asked for.
ALTER TABLE outhook.sessions ADD COLUMN embed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook.sessions ADD COLUMN theme TEXT;
ALTER TABLE outhook.sessions ADD COLUMN language TEXT;
ALTER TABLE outhook.sessions ADD COLUMN page TEXT;
-- The one page that may show `notice`.
ALTER TABLE outhook.sessions ADD COLUMN notice_page TEXT;

-- Made by `import spend-webhooks`. Version 1 left only the name to tell by.
ALTER TABLE outhook.destinations ADD COLUMN was_spend_webhook BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE outhook.destinations SET was_spend_webhook = TRUE WHERE kind = 'webhook' AND name = 'Spend alerts';
