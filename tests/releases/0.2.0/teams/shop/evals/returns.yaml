format: 1
name: Returns
cases:
  - name: And this?
    user: ann
    message: And this?
    files:
      - name: a.txt
        path: files/0a484e7f6118c237e39c934e0e010e814eae3742dd84dcbfedf941808677fc4f
    expect:
      - contains: '30 days'
      - calls: orders
      - judge: It is polite.
  - name: Can I return this?
    user: ann
    message: Can I return this?
    files:
      - name: receipt.pdf
        path: files/8a3693ae7f2a19426baeddc5775c380f653fe6fdd8d35ac00a63d145f49d14e8
      - name: photo.png
        path: files/59edf55565bcecb9dede3d708fcf92e81ada5391a064bc2bdba46b51fb529e15
    expect:
      - agrees_with: It is 30 days [returns.md, page 1].
    recorded:
      - tool: orders
        result: orders result
        arguments:
          customer: ann
