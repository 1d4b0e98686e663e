CREATE TABLE `repositories` (
	`tenant_id` text NOT NULL,
	`repository` text NOT NULL,
	`seq` integer NOT NULL,
	`upstream` text NOT NULL,
	`username` text NOT NULL,
	`has_credential` integer NOT NULL,
	`push_options` text NOT NULL,
	`hold_seconds` integer NOT NULL,
	`updated_at` integer NOT NULL,
	`removed_at` integer,
	PRIMARY KEY(`tenant_id`, `repository`)
);
