-- What only some runs need: waking a waiter, a large result, a link, a receipt.
-- @needs engine/given-names record/large-values record/names record/receipts

rareCases.wake, rareCases.leaveReceipt = wake, leaveReceipt
rareCases.keepLarge, rareCases.storeLarge = keepLarge, storeLarge
rareCases.shortenLink, rareCases.expandLink = shortenLink, expandLink

function rareCases.hasArrived(reference)
  return call('HEXISTS', LARGE_VALUES, largeName(reference)) == 1
end
