import { expect, test } from '@playwright/test';
import { note } from '../../helpers/board';

test('a new note appears and stays', async ({ page }) => {
  await page.goto('/');
  await page.getByLabel('New note').fill('Buy oat milk');
  await page.getByRole('button', { name: 'Add' }).click();
  await expect(note(page, 'Buy oat milk')).toBeVisible();

  await page.reload();
  await expect(note(page, 'Buy oat milk')).toBeVisible();
});
