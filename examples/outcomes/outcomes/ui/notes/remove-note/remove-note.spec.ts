import { expect, test } from '@playwright/test';
import { note } from '../../helpers/board';

test('a removed note disappears', async ({ page }) => {
  await page.goto('/');
  await note(page, 'Water the plants').getByRole('button', { name: 'Remove' }).click();
  await expect(note(page, 'Water the plants')).toHaveCount(0);
});
