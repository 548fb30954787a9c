import type { Locator, Page } from '@playwright/test';

/** The row of the note with this text. */
export function note(page: Page, text: string): Locator {
  return page.getByRole('listitem').filter({ hasText: text });
}
