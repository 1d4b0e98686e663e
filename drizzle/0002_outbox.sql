CREATE TABLE `outbox` (
	`tenant_id` text NOT NULL,
	`id` text NOT NULL,
	`kind` text NOT NULL,
	`lane` text NOT NULL,
	`created_at` integer NOT NULL,
	`due_at` integer NOT NULL,
	`held_until` integer NOT NULL,
	`holder` text,
	`attempts` integer NOT NULL,
	`failure` text,
	`payload` text,
	PRIMARY KEY(`tenant_id`, `id`)
);
--> statement-breakpoint
CREATE INDEX `outbox_by_time` ON `outbox` (`due_at`);--> statement-breakpoint
CREATE INDEX `outbox_by_lane` ON `outbox` (`tenant_id`,`lane`,`held_until`);